// What the files under a .git are. Paths are relative to the workspace.
#pragma once

#include <optional>
#include <string_view>

namespace sandtrap {

/// What follows the first ".git" in `path`, which is empty for the .git itself.
std::optional<std::string_view> path_in_git_directory(std::string_view path);

/// Git writes it in passing, and never misses it.
bool is_git_scratch_file(std::string_view path);

/// Objects, refs, logs, the index, HEAD and packed-refs: nothing that git would run or obey.
bool is_git_data(std::string_view path);

/// Whether two index files stage the same. Even `git status` rewrites the index in a sandbox, where
/// every file has another device number.
bool same_git_index(std::string_view left, std::string_view right);

/// Whether git would take a file of this content for a repository's HEAD.
bool is_valid_git_head(std::string_view content);

}  // namespace sandtrap
