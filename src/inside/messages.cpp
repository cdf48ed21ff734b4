#include "inside/messages.hpp"

#include <array>
#include <utility>

#include "base/text.hpp"

namespace sandtrap {
namespace {

// A packet is text fields with a NUL between them. Paths and messages contain none.
constexpr std::string_view kSeparator("\0", 1);
constexpr std::size_t kLongestField = sys::Channel::kLargestPacket / 4;

template <typename Number>
std::string field(Number number) {
  return std::to_string(static_cast<std::int64_t>(number));
}

std::string field(const std::string& text) {
  return text.substr(0, std::min(kLongestField, text.find('\0')));
}

Failure garbled() { return fail_with_errno(EBADMSG, "understand the other side of the sandbox"); }

template <typename Choice>
Result<Choice> choice_up_to(Choice last, std::int64_t number) {
  if (number < 0 || number > static_cast<int>(last)) return garbled();
  return static_cast<Choice>(number);
}

Result<int> int_from(std::int64_t number) {
  if (!std::in_range<int>(number)) return garbled();
  return static_cast<int>(number);
}

/// The fields of a packet: `kNumbers` numbers, then `kTexts` texts.
template <std::size_t kNumbers, std::size_t kTexts>
Result<std::pair<std::array<std::int64_t, kNumbers>, Strings>> decode(std::string_view bytes) {
  const auto fields = split(bytes, '\0');
  std::array<std::int64_t, kNumbers> numbers{};
  for (std::size_t i = 0; i < kNumbers; ++i) {
    const auto number =
        fields.size() == kNumbers + kTexts ? parse_number<std::int64_t>(fields[i]) : std::nullopt;
    if (!number) return garbled();
    numbers.at(i) = *number;
  }
  return std::pair(numbers, Strings(fields.begin() + kNumbers, fields.end()));
}

}  // namespace

Result<> send(const sys::Channel& channel, const Request& request) {
  return channel.send(join(Strings{field(request.kind), field(request.signal)}, kSeparator));
}

Result<> send(const sys::Channel& channel, const Report& report,
              const std::vector<int>& descriptors) {
  const Error& error = report.error;
  const Strings fields{field(report.kind),
                       field(report.value),
                       field(error.code),
                       field(error.errno_value),
                       field(report.usage.cpu.count()),
                       field(report.usage.peak_memory.count),
                       field(error.message),
                       field(error.hint),
                       field(error.subject)};
  return channel.send(join(fields, kSeparator), descriptors);
}

Result<std::optional<Request>> receive_request(const sys::Channel& channel) {
  const auto packet = TRY(channel.receive());
  if (!packet) return std::optional<Request>();
  const auto numbers = TRY(decode<2, 0>(packet->bytes)).first;
  return std::optional(
      Request{TRY(choice_up_to(Request::kLastKind, numbers[0])), TRY(int_from(numbers[1]))});
}

Result<std::optional<ReceivedReport>> receive_report(const sys::Channel& channel) {
  auto packet = TRY(channel.receive());
  if (!packet) return std::optional<ReceivedReport>();
  const auto [numbers, texts] = TRY(decode<6, 3>(packet->bytes));
  const auto kind = TRY(choice_up_to(Report::kLastKind, numbers[0]));
  const auto code = TRY(choice_up_to(kLastErrorCode, numbers[2]));
  const int value = TRY(int_from(numbers[1]));
  const int errno_value = TRY(int_from(numbers[3]));
  return std::optional(ReceivedReport{
      {kind, value, Error{code, texts[0], texts[1], errno_value, texts[2]},
       Usage{{}, Duration(numbers[4]), Bytes{static_cast<std::uint64_t>(numbers[5])}}},
      std::move(packet->descriptors)});
}

}  // namespace sandtrap
