#pragma once

#include "supervise/sandbox.hpp"
#include "sys/signals.hpp"

namespace sandtrap {

/// Deals with what the command wrote. The signals that would end sandtrap still wait in the queue.
using Conclusion = std::function<void(Outcome&, sys::SignalQueue&)>;

/// Builds a sandbox for one command, and runs that on this process's standard streams. When it
/// returns, nothing of the sandbox is left.
Outcome launch(Sandbox::Parts parts, const CommandPlan& command, const Attachments& attachments,
               const Conclusion& conclude);

}  // namespace sandtrap
