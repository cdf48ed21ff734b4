// One command in a session, from a request to its outcome.
#pragma once

#include <string>

#include "app/run.hpp"
#include "session/client/keeper_link.hpp"

namespace sandtrap {

struct SessionRun {
  Caller caller;
  Session session;
  Policy policy;  ///< The session's, with what may differ from command to command.
  KeeperLink keeper;
  Plan plan;  ///< Without the steps, which only the keeper knows.

  /// Creates the session, or starts its keeper, where need be.
  static Result<SessionRun> prepare(const Caller& caller, const std::string& name,
                                    const PolicyRequest& request, const Invocation& invocation);

  [[nodiscard]] Outcome execute(const Attachments& attachments) const;

  /// The whole plan, as it would be made now. It takes a while.
  [[nodiscard]] Result<PlannedRun> sketch() const;
};

/// The same for --dry-run, which creates and starts nothing.
Result<PlannedRun> sketch_session_run(const Caller& caller, const std::string& name,
                                      const PolicyRequest& request, Invocation invocation);

}  // namespace sandtrap
