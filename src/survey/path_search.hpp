// Finding what a set of patterns names on the host, in one walk.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "git/ignore.hpp"
#include "policy/path_patterns.hpp"
#include "sys/resolve.hpp"

namespace sandtrap {

/// The directories that `**` does not stand for: every .git, and those that the workspace's own
/// rules make git ignore. No rule is read until it is needed.
class SkippedDirectories {
 public:
  SkippedDirectories() = default;
  explicit SkippedDirectories(HostPath workspace, bool is_home = false)
      : workspace_(std::move(workspace)), is_home_(is_home) {}

  bool contain(const HostPath& directory);

 private:
  std::optional<HostPath> workspace_;
  bool is_home_ = false;  ///< Its dot entries are skipped too, since no sandbox sees them.
  std::optional<git::IgnoreRules> rules_;
};

struct PathMatches {
  std::vector<Resolved> paths;
  std::set<std::string> patterns;  ///< Those that matched something.
};

/// The host directories at which a walk begins, and how far the patterns have got there.
using SearchStarts = std::multimap<HostPath, PathPatterns::Progress>;

/// A directory that cannot be examined stands in for what it may hold: a command may have locked
/// it in order to unlock it in the next run.
Result<PathMatches> find_matches(const PathPatterns& patterns, SearchStarts starts,
                                 SkippedDirectories skipped = {});

/// Nothing is added for a loop of links. A blocked path counts as present.
Result<> add_unless_missing(std::vector<Resolved>& found, const HostPath& path);

/// Those that lead to a place within `home`.
Result<std::vector<Resolved>> find_dot_entries(const HostPath& home);

}  // namespace sandtrap
