#pragma once

#include <string_view>

namespace sandtrap::git {

/// Git's patterns for paths: `*`, `?` and `[...]` stay within a name, and `**` crosses directories.
/// No pattern takes exponential time.
bool wildmatch(std::string_view pattern, std::string_view path, bool ignores_case = false);

}  // namespace sandtrap::git
