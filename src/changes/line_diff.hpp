#pragma once

#include <string>
#include <string_view>

namespace sandtrap {

/// The hunks of a unified diff, with three lines of context. dtl stays behind this file.
std::string unified_hunks(std::string_view before, std::string_view after);

}  // namespace sandtrap
