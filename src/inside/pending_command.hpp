// The command's process before it executes the program. Init forks it early, so that the slow parts
// of its confinement, the network namespace, /proc's guards and the filter, are ready with the
// mounts.
#pragma once

#include <optional>

#include "inside/init.hpp"
#include "sys/cpu_set.hpp"

namespace sandtrap {

/// Takes on the limits and the filter, and gives up every privilege.
Result<> confine_self(const SandboxPlan& plan, const sys::Channel& supervisor);

/// Init's handle on that process.
class PendingCommand {
 public:
  /// `terminal` is the sandbox's pty, or -1.
  static Result<PendingCommand> start(const InitSettings& settings, int terminal);

  /// `proc` is -1 if the sandbox has none.
  [[nodiscard]] Result<> have_proc_guarded(int proc, int scratch) const;

  /// Waits until /proc is guarded, and joins the process's network namespace if it made one. If it
  /// failed, it has already told the supervisor why.
  Result<> await_preparation();

  /// Lets it execute the program. The root must be in place.
  [[nodiscard]] Result<> release() const;

  [[nodiscard]] pid_t pid() const { return pid_; }

 private:
  PendingCommand(pid_t pid, sys::Channel channel, std::optional<sys::CpuSet> cpus,
                 bool cpus_are_inits)
      : pid_(pid), channel_(std::move(channel)), cpus_(cpus), cpus_are_inits_(cpus_are_inits) {}

  pid_t pid_;
  sys::Channel channel_;
  bool prepared_ = false;
  std::optional<sys::CpuSet> cpus_;  ///< Where the program may run, if that is still to be set.
  bool cpus_are_inits_;  ///< In a session, programs descend from init and not from this process.
};

}  // namespace sandtrap
