#pragma once

#include "host/cgroup.hpp"
#include "launch/attachments.hpp"
#include "launch/outcome.hpp"
#include "plan/plan.hpp"

namespace sandtrap {

/// Carries out `plan` on this process's standard streams. When it returns, nothing of the sandbox
/// is left. `cgroup` may be null.
Outcome launch(const Plan& plan, const Cgroup* cgroup, const Attachments& attachments);

}  // namespace sandtrap
