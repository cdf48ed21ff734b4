// Which sessions go by themselves.
#pragma once

#include <optional>
#include <vector>

#include "session/store/prune_log.hpp"
#include "session/store/registry.hpp"

namespace sandtrap {

/// How many kept runs stay in one workspace, for how long, and how large they may be together.
/// A run that the user has continued by name is never pruned, and does not count.
constexpr std::size_t kMostKeptRuns = 50;
constexpr std::chrono::days kLongestKept{7};
constexpr Bytes kLargestKept{std::uint64_t{2} << 30U};

struct PruneReport {
  Strings names;                 ///< Of all that was removed.
  std::vector<PrunedRun> runs;   ///< The kept runs among them.
  std::optional<Error> failure;  ///< The first. It does not stop the rest from being removed.
};

/// Removes what killed processes left, and the sessions whose owner has gone.
PruneReport prune_ownerless(const Registry& registry);

/// Also the kept runs of `workspace` that are beyond the bounds, and expired ones whose workspace
/// no longer exists. Of many other sessions it looks at a sample, so that its cost stays small.
PruneReport prune_workspace(const Registry& registry, const HostPath& workspace);

/// The same for every workspace and every session.
PruneReport prune_all(const Registry& registry);

}  // namespace sandtrap
