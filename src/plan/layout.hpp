// What the command sees, and where.
#pragma once

#include "plan/sandbox_plan.hpp"
#include "plan/view.hpp"
#include "survey/facts.hpp"

namespace sandtrap {

WorkspacePlan plan_workspace(const Policy& policy, const HostFacts& facts);

View lay_out(const Policy& policy, const HostFacts& facts, const WorkspacePlan& workspace,
             const SandboxPath& home);

}  // namespace sandtrap
