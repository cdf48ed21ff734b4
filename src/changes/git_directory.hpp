#pragma once

#include <optional>
#include <string>

#include "changes/layer.hpp"

namespace sandtrap {

struct GitDirectory {
  std::string prefix;  ///< Its path, with a slash after it.
  git::Format format;
  /// The host has it, and the sandbox left it a repository of the same format. Its objects and refs
  /// are then merged, and not compared as files.
  bool is_shared = false;

  /// Nothing unless the directory at `prefix` is named .git or is one by its contents, on either
  /// side. With `hides_host`, the sandbox has only what the layer has there.
  static std::optional<GitDirectory> at(const Layer& layer, const std::string& prefix,
                                        bool hides_host);
};

/// Where the objects and the config are: a linked work tree's worktrees/NAME has none of its own.
std::string common_directory_of(const std::string& prefix);

/// Whether git would take the directory at `prefix` for a git directory.
bool is_git_directory(int root, const std::string& prefix);

/// Of the host's git directory at `prefix`.
git::Format format_on_host(const Layer& layer, const std::string& prefix);

}  // namespace sandtrap
