// The command's process before it executes the program. Init forks it early, so that the slow parts
// of its confinement, the network namespace and the filter, are ready when the mounts are.
#pragma once

#include <array>
#include <csignal>

#include "launch/stdio.hpp"
#include "plan/plan.hpp"
#include "sys/channel.hpp"

namespace sandtrap {

struct CommandSettings {
  const Plan& plan;
  const std::array<StreamSource, 3>& streams;
  int terminal;  ///< The sandbox's pty, or -1.
  const sigset_t& signal_mask;
  const sys::Channel& supervisor;
};

/// Init's handle on that process.
class PendingCommand {
 public:
  static Result<PendingCommand> start(const CommandSettings& settings);

  /// Waits until the process is confined, and joins its network namespace if it made one. False if
  /// it failed, which it has told the supervisor itself.
  [[nodiscard]] Result<bool> await_confinement() const;

  /// Lets it execute the program. The root must be in place.
  [[nodiscard]] Result<> release() const;

  [[nodiscard]] pid_t pid() const { return pid_; }

 private:
  PendingCommand(pid_t pid, sys::Channel channel) : pid_(pid), channel_(std::move(channel)) {}

  pid_t pid_;
  sys::Channel channel_;
};

}  // namespace sandtrap
