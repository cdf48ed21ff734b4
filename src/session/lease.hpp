#pragma once

#include "launch/attachments.hpp"
#include "launch/outcome.hpp"
#include "session/keeper_link.hpp"

namespace sandtrap {

/// Runs the plan's command in the session, on this process's standard streams.
Outcome run_in_session(const KeeperLink& connection, const Plan& plan,
                       const Attachments& attachments);

}  // namespace sandtrap
