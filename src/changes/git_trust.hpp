#pragma once

#include <string_view>

#include "changes/layer.hpp"

namespace sandtrap {

/// Why a change in a git directory, of a `.git` or of a `HEAD` could make git run a program. Empty
/// if it could not. A file that is judged by its bytes gets them as its `content`.
std::string_view objection_in_git(const Layer& layer, Change& change);

}  // namespace sandtrap
