// Pid 1 of the sandbox: it confines itself, starts the command, and stays to reap and to forward.
#pragma once

#include <csignal>

#include "inside/stdio.hpp"
#include "plan/plan.hpp"
#include "sys/channel.hpp"

namespace sandtrap {

struct InitSettings {
  const Plan& plan;
  const Stdio& stdio;
  const sigset_t& callers_signal_mask;
  const sys::Channel& channel;
  sys::Channel* broker;  ///< Null if the plan has none.
};

/// Runs in a child that has just been cloned into new namespaces. All that matters goes over the
/// channel; the return value is only init's own exit status.
int run_init(const InitSettings& settings);

}  // namespace sandtrap
