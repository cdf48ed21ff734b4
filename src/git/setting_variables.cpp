#include "git/setting_variables.hpp"

#include "base/format.hpp"
#include "base/text.hpp"

namespace sandtrap::git {
namespace {

/// Takes a word in single quotes, in which '\'' and '\!' stand for one letter.
std::optional<std::string> take_quoted_word(std::string_view& text) {
  std::string word;
  while (text.starts_with('\'')) {
    const std::size_t end = text.find('\'', 1);
    if (end == std::string_view::npos) break;
    word += text.substr(1, end - 1);
    text.remove_prefix(end + 1);
    if (!text.starts_with("\\''") && !text.starts_with("\\!'")) return word;
    word += text[1];
    text.remove_prefix(2);
  }
  return std::nullopt;
}

/// `git -c` passes 'NAME'='VALUE' or 'NAME'= to its children. Before 2.31 it passed 'NAME=VALUE'.
std::optional<Setting> take_parameter(std::string_view& text) {
  const auto name = take_quoted_word(text);
  if (!name) return std::nullopt;
  if (!text.starts_with('=')) {
    const std::size_t equals = name->find('=');
    return Setting::named(trim(name->substr(0, equals)),
                          equals == std::string::npos ? "true" : name->substr(equals + 1));
  }
  text.remove_prefix(1);
  if (!text.starts_with('\'')) return Setting::named(*name, "true");
  const auto value = take_quoted_word(text);
  return value ? std::optional(Setting::named(*name, *value)) : std::nullopt;
}

}  // namespace

std::vector<Setting> settings_in_variables(const Surroundings& user) {
  std::vector<Setting> settings;
  const auto count = parse_number<unsigned>(user.variable("GIT_CONFIG_COUNT").value_or("0"));
  for (unsigned index = 0; index < count.value_or(0); ++index) {
    const auto name = user.variable(formatted("GIT_CONFIG_KEY_{}", index));
    const auto value = user.variable(formatted("GIT_CONFIG_VALUE_{}", index));
    if (!name || !value) break;
    settings.push_back(Setting::named(*name, *value));
  }
  std::string_view parameters = user.variable("GIT_CONFIG_PARAMETERS").value_or("");
  while (auto setting = take_parameter(parameters)) {
    settings.push_back(std::move(*setting));
    parameters = trim(parameters);
  }
  return settings;
}

}  // namespace sandtrap::git
