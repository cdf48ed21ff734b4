#pragma once

#include "plan/plan.hpp"
#include "supervise/attachments.hpp"
#include "supervise/limits/cgroup.hpp"
#include "supervise/outcome.hpp"
#include "sys/signals.hpp"

namespace sandtrap {

/// Deals with what the command wrote. The signals that would end sandtrap still wait in the queue.
using Conclusion = std::function<void(Outcome&, sys::SignalQueue&)>;

/// Carries out `plan` on this process's standard streams. When it returns, nothing of the sandbox
/// is left. `cgroup` may be null.
Outcome launch(const Plan& plan, const Cgroup* cgroup, const Attachments& attachments,
               const Conclusion& conclude);

}  // namespace sandtrap
