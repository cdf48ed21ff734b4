#pragma once

#include "session/client/keeper_link.hpp"
#include "supervise/attachments.hpp"
#include "supervise/outcome.hpp"

namespace sandtrap {

/// Runs the plan's command in the session, on this process's standard streams.
Outcome run_in_session(const KeeperLink& connection, const Plan& plan,
                       const Attachments& attachments);

}  // namespace sandtrap
