// Looking at a session's changes, and applying or discarding them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "changes/apply.hpp"
#include "session/registry.hpp"

namespace sandtrap {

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
