#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>

#include "inside/stdio.hpp"
#include "plan/plan.hpp"
#include "sys/message.hpp"

namespace sandtrap {

/// One command for a session's sandbox: all that a single run's would inherit from its caller.
struct Order {
  Strings command;
  std::map<std::string, std::string> environment;
  SandboxPath directory;
  Stdio stdio;
  mode_t umask = 0;
  std::uint32_t ignored_signals = 0;  ///< Bit N for signal N.
  int supervisor = -1;                ///< A channel to the command's supervisor.

  std::string tool_socket = {};
  Interpreter interpreter = Interpreter::none;

  static constexpr std::string_view kTag = "run";

  static Order of(const Plan& plan, const Stdio& stdio, int supervisor);
  Result<> send(const sys::Channel& channel) const;

  /// From a message whose tag has been taken. The descriptors stay the message's.
  static Result<Order> take_from(sys::Message& message);
};

}  // namespace sandtrap
