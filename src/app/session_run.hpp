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
  CommandPlan command;
  bool lacks_nested_masks;  ///< The caller asks for `agent`, and the session has an earlier one.

  /// Creates the session, or starts its keeper, where need be.
  static Result<SessionRun> prepare(const Caller& caller, const std::string& name,
                                    PolicyRequest request, Invocation invocation);

  [[nodiscard]] Outcome execute(const Attachments& attachments) const;

  /// With the sandbox's whole plan, of which the keeper tells only an outline. It takes a while.
  [[nodiscard]] Result<PlannedRun> plan() const;
};

/// For --dry-run, which creates, installs and starts nothing.
Result<PlannedRun> plan_session_run(const Caller& caller, const std::string& name,
                                    PolicyRequest request, const Invocation& invocation);

}  // namespace sandtrap
