#include "supervise/limits/systemd.hpp"

#include <sys/socket.h>

#include <bit>
#include <cstring>
#include <functional>

#include "supervise/limits/cgroup_parent.hpp"
#include "sys/file.hpp"
#include "sys/random.hpp"
#include "sys/socket.hpp"

namespace sandtrap {
namespace {

static_assert(std::endian::native == std::endian::little, "messages are marked as such");

// Types of message
constexpr char kMethodCall = 1;
constexpr char kError = 3;
constexpr char kSignal = 4;

// Fields of its header
constexpr char kPath = 1;
constexpr char kInterface = 2;
constexpr char kMember = 3;
constexpr char kSignature = 8;

constexpr std::chrono::seconds kPatienceWithSystemd{10};
constexpr std::size_t kStructAlignment = 8;
constexpr std::size_t kFixedHeaderSize = 16;

std::size_t aligned(std::size_t size, std::size_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

/// The wire format of the D-Bus specification.
class Marshaller {
 public:
  Marshaller& align(std::size_t alignment) {
    bytes_.resize(aligned(bytes_.size(), alignment));
    return *this;
  }
  Marshaller& raw(std::string_view bytes) {
    bytes_ += bytes;
    return *this;
  }
  Marshaller& byte(char value) { return raw({&value, 1}); }
  Marshaller& number(std::size_t value) {
    const auto word = static_cast<std::uint32_t>(value);
    return align(sizeof word).raw({reinterpret_cast<const char*>(&word), sizeof word});
  }
  Marshaller& text(std::string_view value) { return number(value.size()).raw(value).byte(0); }
  Marshaller& signature(std::string_view value) {
    return byte(static_cast<char>(value.size())).raw(value).byte(0);
  }

  Marshaller& array_of_structs(const std::function<void()>& add_items) {
    const std::size_t length_at = number(0).bytes_.size() - sizeof(std::uint32_t);
    const std::size_t first_item = align(kStructAlignment).bytes_.size();
    add_items();
    const auto length = static_cast<std::uint32_t>(bytes_.size() - first_item);
    std::memcpy(&bytes_[length_at], &length, sizeof length);
    return *this;
  }

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

/// systemd puts an underscore before a cgroup's name that could be taken for a file of the
/// kernel's.
std::string_view unit_of(std::string_view cgroup) {
  return cgroup.substr(cgroup.starts_with('_') ? 1 : 0);
}

std::string start_scope_call(const std::string& unit, const ScopePlace& place) {
  Marshaller body;
  const auto property = [&](std::string_view name, std::string_view type) -> Marshaller& {
    return body.align(kStructAlignment).text(name).signature(type);
  };
  body.text(unit).text("fail").array_of_structs([&] {
    // Zero is the sender, which holds even where its pid means something else to systemd.
    property("PIDs", "au").number(sizeof(std::uint32_t)).number(0);
    property("Delegate", "b").number(1);
    property("CollectMode", "s").text("inactive-or-failed");
    if (!place.slice.empty()) property("Slice", "s").text(unit_of(place.slice));
    if (const std::string_view whole = unit_of(place.part_of); !whole.empty())
      property("PartOf", "as").number(sizeof(std::uint32_t) + whole.size() + 1).text(whole);
  });
  body.array_of_structs([] {});

  Marshaller call;
  const auto field = [&](char code, std::string_view type) -> Marshaller& {
    return call.align(kStructAlignment).byte(code).signature(type);
  };
  constexpr char kProtocolVersion = 1;
  constexpr std::size_t kSerial = 1;
  call.byte('l').byte(kMethodCall).byte(0).byte(kProtocolVersion);
  call.number(body.bytes().size()).number(kSerial).array_of_structs([&] {
    field(kPath, "o").text("/org/freedesktop/systemd1");
    field(kInterface, "s").text("org.freedesktop.systemd1.Manager");
    field(kMember, "s").text("StartTransientUnit");
    field(kSignature, "g").signature("ssa(sv)a(sa(sv))");
  });
  return call.align(kStructAlignment).raw(body.bytes()).bytes();
}

Result<> send_all(int bus, std::string_view bytes) {
  return ensure(::send(bus, bytes.data(), bytes.size(), MSG_NOSIGNAL), "write to systemd");
}

Result<std::string> receive_exactly(int bus, std::size_t size) {
  std::string bytes = TRY(sys::read_up_to(bus, size));
  if (bytes.size() < size) return fail_with_errno(ECONNRESET, "read from systemd");
  return bytes;
}

Result<> authenticate(int bus, uid_t uid) {
  std::string uid_in_hex;
  for (const char digit : std::to_string(uid)) uid_in_hex += formatted("{:02x}", int{digit});
  TRY(send_all(bus, formatted("{}AUTH EXTERNAL {}\r\nBEGIN\r\n", '\0', uid_in_hex)));
  constexpr std::size_t kAcceptance = sizeof "OK 0123456789abcdef0123456789abcdef\r\n" - 1;
  if (TRY(receive_exactly(bus, kAcceptance)).starts_with("OK ")) return {};
  return fail_with_errno(EACCES, "log in to systemd");
}

Result<std::string> receive_message(int bus) {
  const std::string header = TRY(receive_exactly(bus, kFixedHeaderSize));
  std::uint32_t body_size = 0;
  std::uint32_t fields_size = 0;
  std::memcpy(&body_size, &header[4], sizeof body_size);
  std::memcpy(&fields_size, &header[12], sizeof fields_size);
  return header + TRY(receive_exactly(bus, aligned(fields_size, kStructAlignment) + body_size));
}

}  // namespace

Result<> enter_delegated_scope(uid_t uid, const ScopePlace& place) {
  const HostPath socket(uid == 0 ? "/run/systemd/private"
                                 : formatted("/run/user/{}/systemd/private", uid));
  const Fd bus = TRY(sys::connect_to(AT_FDCWD, socket.str(), SOCK_STREAM));
  const timeval timeout{.tv_sec = kPatienceWithSystemd.count(), .tv_usec = 0};
  TRY(checked(::setsockopt(bus.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout),
              "set a timeout"));
  return request_scope(bus.get(), uid,
                       formatted("{}{}.scope", kCgroupPrefix, TRY(sys::random_hex(8))), place);
}

Result<> request_scope(int bus, uid_t uid, const std::string& unit, const ScopePlace& place) {
  TRY(authenticate(bus, uid));
  TRY(send_all(bus, start_scope_call(unit, place)));
  // The reply only says that a job is queued. The move is done when the job is.
  for (const Instant give_up = Clock::now() + kPatienceWithSystemd; Clock::now() < give_up;) {
    const std::string message = TRY(receive_message(bus));
    const auto mentions = [&](std::string_view text) {
      return message.find(text) != std::string::npos;
    };
    if (message[1] == kError) return fail_with_errno(EPERM, "get a scope from systemd");
    if (message[1] == kSignal && mentions("JobRemoved") && mentions(unit)) return {};
  }
  return fail_with_errno(ETIMEDOUT, "get a scope from systemd");
}

}  // namespace sandtrap
