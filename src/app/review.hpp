// Looking at a session's changes, and applying or discarding them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "changes/apply.hpp"
#include "session/registry.hpp"

namespace sandtrap {

/// The automatic sessions of the workspace that the caller is in, the newest first.
Result<std::vector<Session>> kept_for_directory(const Caller& caller);

/// The session of this name, or without one the newest of those.
Result<std::optional<Session>> session_to_review(const Caller& caller,
                                                 const std::optional<std::string>& name);

struct Review {
  Layer layer;
  TrustRules rules;
  Changes changes;

  /// `paths` are as the caller typed them; none means all.
  static Result<Review> of(const Caller& caller, const Session& session, const Strings& paths);
};

/// Returns what it applied. An automatic session goes once it has no change left.
Result<Changes> apply_session(const Caller& caller, const Session& session, const Strings& paths,
                              ApplyOptions options, const Progress& progress);

}  // namespace sandtrap
