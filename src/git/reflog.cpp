#include "git/reflog.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "git/bytes.hpp"

namespace sandtrap::git {
namespace {

/// Takes the text before `stop`, and `stop` itself. Without one it takes everything.
std::string_view take_log_field(std::string_view& text, std::string_view stop) {
  const std::string_view field = text.substr(0, text.find(stop));
  text.remove_prefix(std::min(text.size(), field.size() + stop.size()));
  return field;
}

std::string with_spaces_for(std::string text, std::string_view letters) {
  const auto is_unfit = [&](char letter) {
    return letter == '\0' || letters.find(letter) != std::string_view::npos;
  };
  std::ranges::replace_if(text, is_unfit, ' ');
  return text;
}

}  // namespace

std::optional<LogEntry> LogEntry::parse(std::string_view line, Hash hash) {
  LogEntry entry;
  entry.before = lowercase(take_log_field(line, " "));
  entry.after = lowercase(take_log_field(line, " "));
  entry.name = take_log_field(line, " <");
  entry.email = take_log_field(line, "> ");
  const auto time = parse_number<std::uint64_t>(take_log_field(line, " "));
  const std::string_view digits = take_log_field(line, "\t");
  const auto zone = parse_number<std::int16_t>(digits.substr(digits.starts_with('+') ? 1 : 0));
  if (!is_object_name(entry.before, hash) || !is_object_name(entry.after, hash) || !time || !zone) {
    return std::nullopt;
  }
  entry.time = *time;
  entry.zone = *zone;
  entry.message = line;
  return entry;
}

std::string LogEntry::line() const {
  return formatted("{} {} {} <{}> {} {:+05}{}{}", before, after, with_spaces_for(name, "<>\n"),
                   with_spaces_for(email, "<>\n"), time, zone, message.empty() ? "" : "\t",
                   with_spaces_for(message, "\n"));
}

bool LogEntry::is_placeholder() const {
  return before == after && before.find_first_not_of('0') == std::string::npos;
}

}  // namespace sandtrap::git
