// A session's init, once the sandbox is built. For each order it forks a leader, which is to that
// command what init is to a single run's, and adopts its orphans for as long as it runs.
#pragma once

#include "plan/sandbox_plan.hpp"
#include "sys/channel.hpp"

namespace sandtrap {

/// Returns when the keeper has gone.
Result<> serve_orders(const SandboxPlan& plan, const sys::Channel& keeper);

}  // namespace sandtrap
