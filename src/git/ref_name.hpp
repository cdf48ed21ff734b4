#pragma once

#include <string_view>

namespace sandtrap::git {

/// How the value of a symbolic ref begins.
constexpr std::string_view kSymbolicPrefix = "ref: ";

/// By git-check-ref-format(1), where a name may also have a single level.
bool is_ref_name(std::string_view name);

/// Whether `name` is also safe as a path in a git directory: under refs/, or a root ref like HEAD.
bool is_ref_path(std::string_view name);

}  // namespace sandtrap::git
