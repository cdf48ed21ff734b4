#include "session/keeper/interpreter_message.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace sandtrap {

std::optional<InterpreterMessage> InterpreterMessage::parse(std::string_view packet) {
  const auto words = words_of(packet);
  const std::string_view verb = words.empty() ? "" : words.front();
  const auto word = [&](std::size_t index) { return index < words.size() ? words[index] : ""; };
  // Zero for what is negative or no number.
  const auto amount = [&](std::size_t index) {
    return std::max<std::int64_t>(parse_number<std::int64_t>(word(index)).value_or(0), 0);
  };
  const auto process = [&](std::size_t index) {
    return std::in_range<pid_t>(amount(index)) ? static_cast<pid_t>(amount(index)) : 0;
  };
  const std::int64_t call = amount(1);
  const int wait_status = static_cast<std::uint16_t>(amount(2));
  const Usage usage{{}, Duration(amount(3)), Bytes{static_cast<std::uint64_t>(amount(4))}};

  if (verb == "saved") return InterpreterMessage{Kind::saved};
  if (verb == "started" && call != 0 && process(2) != 0)
    return InterpreterMessage{Kind::started, call, process(2)};
  if (verb == "died" && process(1) != 0)
    return InterpreterMessage{Kind::died, 0, process(1), wait_status, usage};
  if (verb != "ended" || call == 0) return std::nullopt;
  return InterpreterMessage{Kind::ended, call, 0, wait_status, usage};
}

}  // namespace sandtrap
