// What a session's sandbox is planned from: by its keeper, and by a client that shows the plan.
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
