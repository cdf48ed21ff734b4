// Reading git's configuration without running git.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sandtrap {

struct GitSetting {
  std::string section;  ///< In lower case, like `key`.
  std::string subsection;
  std::string key;
  std::string value;

  bool operator==(const GitSetting&) const = default;
};

/// The settings in file order. What is malformed is passed over.
std::vector<GitSetting> parse_git_config(std::string_view text);

/// `value` as it must be written in such a file.
std::string quote_git_value(std::string_view value);

}  // namespace sandtrap
