#include "sys/message.hpp"

#include <sys/mman.h>

#include "sys/file.hpp"

namespace sandtrap::sys {
namespace {

constexpr std::string_view kInMemfd = "memfd";

// The kernel takes a quarter of the stack's size as arguments, and never more than 6 MB.
constexpr std::size_t kLargestMessage = 16U << 20U;

Result<Strings> unpack(std::string_view bytes) {
  Strings fields;
  while (!bytes.empty()) {
    const std::size_t colon = bytes.find(':');
    const auto size = parse_number<std::size_t>(bytes.substr(0, colon));
    if (colon == std::string_view::npos || !size || *size > bytes.size() - colon - 1) {
      return fail_with_errno(EBADMSG, "understand a message");
    }
    fields.emplace_back(bytes.substr(colon + 1, *size));
    bytes.remove_prefix(colon + 1 + *size);
  }
  return fields;
}

}  // namespace

Strings Message::take_many(std::size_t count) {
  Strings taken;
  while (taken.size() < count && next_ < fields_.size()) taken.push_back(take());
  return taken;
}

Result<> send_message(const Channel& channel, const Strings& fields, std::vector<int> descriptors) {
  std::string bytes;
  for (const std::string& field : fields)
    bytes.append(std::to_string(field.size())).append(":").append(field);
  if (bytes.size() <= Channel::kLargestPacket) return channel.send(bytes, descriptors);

  const Fd file = TRY(checked_fd(::memfd_create("message", MFD_CLOEXEC), "create a memfd"));
  TRY(write_all(file.get(), bytes));
  ::lseek(file.get(), 0, SEEK_SET);
  descriptors.push_back(file.get());
  return channel.send(kInMemfd, descriptors);
}

Result<std::optional<Message>> receive_message(const Channel& channel) {
  auto packet = TRY(channel.receive());
  if (!packet) return std::optional<Message>();
  if (packet->bytes == kInMemfd && !packet->descriptors.empty()) {
    packet->bytes = TRY(read_up_to(packet->descriptors.back().get(), kLargestMessage));
    packet->descriptors.pop_back();
  }
  return std::optional(Message(TRY(unpack(packet->bytes)), std::move(packet->descriptors)));
}

std::vector<int> numbers_of(const std::vector<Fd>& descriptors) {
  std::vector<int> numbers;
  numbers.reserve(descriptors.size());
  for (const Fd& descriptor : descriptors) numbers.push_back(descriptor.get());
  return numbers;
}

}  // namespace sandtrap::sys
