// A session's sandbox, as its keeper plans it. A client plans it in the same way in order to show
// it.
#pragma once

#include "app/run.hpp"
#include "session/store/session.hpp"

namespace sandtrap {

/// What plan_sandbox() takes.
struct SessionSurvey {
  Policy policy;
  HostFacts facts;
  SandboxRequest request;

  /// `keeper` has the session's stored variables. `path` is the session's directory, which need not
  /// exist yet.
  static Result<SessionSurvey> of(Caller keeper, const SessionInfo& info, const HostPath& path);
};

}  // namespace sandtrap
