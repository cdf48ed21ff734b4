#include "sys/message.hpp"

#include "sys/file.hpp"
#include "sys/memory_file.hpp"

namespace sandtrap::sys {
namespace {

constexpr std::string_view kInMemfd = "memfd";

// The kernel takes a quarter of the stack's size as arguments, and never more than 6 MB.
constexpr std::size_t kLargestMessage = 16U << 20U;

}  // namespace

void MessageWriter::put_bytes(std::string_view bytes) {
  bytes_.append(std::to_string(bytes.size())).append(":").append(bytes);
}

Result<> MessageWriter::send(const Channel& channel) {
  if (bytes_.size() <= Channel::kLargestPacket) return channel.send(bytes_, descriptors_);
  const Fd file = TRY(make_memory_file(bytes_));
  descriptors_.push_back(file.get());
  return channel.send(kInMemfd, descriptors_);
}

Result<std::optional<MessageReader>> MessageReader::receive(const Channel& channel) {
  auto packet = TRY(channel.receive());
  if (!packet) return std::optional<MessageReader>();
  // Only a memfd has seals. Reading a pipe in its place could wait for ever.
  if (packet->bytes == kInMemfd && !packet->descriptors.empty() &&
      ::fcntl(packet->descriptors.back().get(), F_GET_SEALS) >= 0) {
    packet->bytes = TRY(read_up_to(packet->descriptors.back().get(), kLargestMessage));
    packet->descriptors.pop_back();
  }
  return std::optional(MessageReader(std::move(*packet)));
}

std::string_view MessageReader::take_bytes() {
  const std::string_view rest = std::string_view(bytes_).substr(bytes_taken_);
  const std::size_t colon = rest.find(':');
  const auto size = parse_number<std::size_t>(rest.substr(0, colon));
  is_sound_ = is_sound_ && colon != std::string_view::npos && size && *size < rest.size() - colon;
  if (!is_sound_) return {};
  bytes_taken_ += colon + 1 + *size;
  return rest.substr(colon + 1, *size);
}

std::int64_t MessageReader::take_number() {
  const auto number = parse_number<std::int64_t>(take_bytes());
  is_sound_ = is_sound_ && number;
  return number.value_or(0);
}

std::size_t MessageReader::take_count(std::size_t most) {
  const auto count = static_cast<std::size_t>(take_number());
  is_sound_ = is_sound_ && count <= most;
  return is_sound_ ? count : 0;
}

PassedFd MessageReader::take_descriptor() {
  is_sound_ = is_sound_ && descriptors_taken_ < descriptors_.size();
  return is_sound_ ? PassedFd(std::move(descriptors_[descriptors_taken_++])) : PassedFd();
}

}  // namespace sandtrap::sys
