#pragma once

#include "session/client/keeper_link.hpp"
#include "supervise/outcome.hpp"
#include "supervise/services.hpp"

namespace sandtrap {

/// Runs the plan's command in the session, on this process's standard streams.
Result<Outcome> run_in_session(const KeeperLink& connection, const CommandPlan& plan,
                               const Attachments& attachments);

}  // namespace sandtrap
