#pragma once

#include "launch/outcome.hpp"
#include "plan/plan.hpp"

namespace sandtrap {

/// Carries out `plan` on this process's standard streams. When it returns, nothing of the sandbox
/// is left.
Outcome launch(const Plan& plan);

}  // namespace sandtrap
