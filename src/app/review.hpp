// Looking at a session's changes.
#pragma once

#include <string>
#include <vector>

#include "changes/scan.hpp"
#include "session/store/registry.hpp"

namespace sandtrap {

struct Review {
  ScannedLayers layers;              ///< The workspace's comes first.
  std::vector<Omission> omissions;   ///< With paths that are relative to the workspace.
  Strings misses;                    ///< The paths that were named and have no change.
  std::vector<HostPath> named = {};  ///< Where all the paths that were named lead.

  /// `paths` are as the caller typed them; none means all.
  static Result<Review> of(const Caller& caller, const Session& session, const Strings& paths);
};

/// The named sessions that have changes in this directory's workspace.
Result<Strings> sessions_with_changes_here(const Caller& caller);

/// "PATH was not saved: REASON".
std::string omission_in_words(const Omission& omission);

}  // namespace sandtrap
