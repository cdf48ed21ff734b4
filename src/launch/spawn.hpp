// Starting the command, from init, once the sandbox is complete.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <variant>

#include "confine/seccomp.hpp"
#include "launch/program.hpp"
#include "plan/plan.hpp"

namespace sandtrap {

struct SpawnSettings {
  const Plan& plan;
  const Filter& filter;
  const sigset_t& signal_mask;
  int terminal;  ///< The pty whose foreground the command takes, or -1.
};

/// Returns when the program has been executed, in a process group of its own, or could not be.
Result<std::variant<pid_t, ExecFault>> spawn_command(const SpawnSettings& settings);

}  // namespace sandtrap
