// The last steps of a command's process.
#pragma once

#include <array>
#include <csignal>
#include <map>
#include <string>

#include "inside/stdio.hpp"
#include "plan/plan.hpp"
#include "sys/channel.hpp"

namespace sandtrap {

struct Execution {
  const Strings& command;
  const std::map<std::string, std::string>& environment;
  const SandboxPath& directory;
  const std::array<StreamSource, 3>& streams;
  const std::vector<int>& attached;
  int terminal;  ///< The sandbox's pty, or -1.
  const sigset_t& signal_mask;
  const SyscallPlan& syscalls;
  const sys::Channel& supervisor;
};

/// A policy may deny any call, also one that sandtrap still needs. Such a filter is loaded at the
/// last moment, by execute(); any other must be loaded before.
inline bool filter_must_wait(const SyscallPlan& syscalls) { return !syscalls.deny.empty(); }

/// Loads the filter, and hands its listener to whoever is at the other end of `channel`.
Result<> install_filter(const SyscallPlan& syscalls, const sys::Channel& channel);

/// Returns only if the program could not be executed.
Failure execute(const Execution& execution);

/// Tells the supervisor so. Returns the status to exit with.
int report_not_started(const sys::Channel& supervisor, const Error& error);

}  // namespace sandtrap
