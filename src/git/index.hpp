#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "git/format.hpp"

namespace sandtrap::git {

/// What is staged at a path, without the cached status that any `git status` may rewrite.
struct IndexEntry {
  std::string path;
  std::string object;  ///< Raw bytes.
  std::uint32_t mode = 0;
  std::uint32_t flags = 0;  ///< The stage, assume-valid, skip-worktree and intent-to-add.

  bool operator==(const IndexEntry&) const = default;
};

/// In git's order. It reads versions 2 to 4, sparse and split; the shared part of a split index
/// comes from `git_directory`. Nothing if it is damaged, or needs an unknown extension.
std::optional<std::vector<IndexEntry>> read_index(std::string_view bytes, Hash hash,
                                                  const Files& git_directory);

}  // namespace sandtrap::git
