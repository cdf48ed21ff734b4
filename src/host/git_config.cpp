#include "host/git_config.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace sandtrap {
namespace {

/// Takes the text before the first of `stops`, and leaves the stop in place.
std::string_view take_until(std::string_view& text, std::string_view stops) {
  const std::string_view taken = text.substr(0, text.find_first_of(stops));
  text.remove_prefix(taken.size());
  return taken;
}

char take_one(std::string_view& text) {
  if (text.empty()) return '\n';
  const char first = text.front();
  text.remove_prefix(1);
  return first;
}

std::string take_escape(std::string_view& text) {
  if (text.starts_with('\r')) text.remove_prefix(1);
  switch (const char letter = take_one(text)) {
    case '\n': return "";
    case 'n': return "\n";
    case 't': return "\t";
    default: return {letter};
  }
}

/// Takes a value, up to an unquoted one of `stops` or the end of the line.
std::string take_value(std::string_view& text, std::string_view stops) {
  std::string value;
  std::string spaces;
  bool quoted = false;
  while (!text.empty() && text.front() != '\n') {
    if (!quoted && stops.find(text.front()) != std::string_view::npos) break;
    const char letter = take_one(text);
    if (!quoted && (letter == ' ' || letter == '\t' || letter == '\r')) {
      if (!value.empty()) spaces += letter;
      continue;
    }
    value += spaces;
    spaces.clear();
    if (letter == '"') {
      quoted = !quoted;
    } else {
      value += letter == '\\' ? take_escape(text) : std::string{letter};
    }
  }
  return value;
}

}  // namespace

std::vector<GitSetting> parse_git_config(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());

  std::vector<GitSetting> settings;
  GitSetting current;
  while (!(text = trim(text)).empty()) {
    if (text.starts_with('[')) {
      take_one(text);
      current.section = lowercase(take_until(text, " \t]\n"));
      current.subsection = take_value(text, "]");
      take_one(text);
      continue;
    }
    current.key = lowercase(trim(take_until(text, "=#;\n")));
    if (text.starts_with('=')) {
      take_one(text);
      current.value = take_value(text, "#;");
      settings.push_back(current);
    }
    take_until(text, "\n");
  }
  return settings;
}

std::string quote_git_value(std::string_view value) {
  std::string quoted = "\"";
  for (const char letter : value) {
    if (letter == '"' || letter == '\\' || letter == '\n') quoted += '\\';
    quoted += letter == '\n' ? 'n' : letter;
  }
  return quoted + '"';
}

}  // namespace sandtrap
