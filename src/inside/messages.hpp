// What the supervisor and init say to each other.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "supervise/outcome.hpp"
#include "sys/channel.hpp"

namespace sandtrap {

/// From the supervisor to init.
struct Request {
  enum class Kind : std::uint8_t {
    proceed,            ///< Only where the plan needs the supervisor's hand.
    signal_command,     ///< `signal` to the command's first process.
    signal_foreground,  ///< `signal` to the group that a key on the terminal would reach.
    signal_all,         ///< `signal` to every process.
    park,               ///< Take the terminal's foreground away, and report `parked`.
    unpark,
  };
  static constexpr Kind kLastKind = Kind::unpark;

  Kind kind;
  int signal = 0;
};

/// From init to the supervisor.
struct Report {
  enum class Kind : std::uint8_t {
    terminal,  ///< A descriptor of the pty's master.
    /// The command is about to start. `value` is the WorkspaceMode in effect. The descriptors are
    /// the scratch tmpfs, /proc/sysvipc/shm and, if the sandbox has one, /proc.
    ready,
    listener,     ///< A descriptor of the seccomp listener.
    tools,        ///< A descriptor of the socket on which the command calls its tools.
    not_started,  ///< `error`, from the command's process. It takes `ready` back.
    failed,       ///< `error`
    stopped,      ///< `value` is the signal.
    parked,
    ended,  ///< `value` is the command's wait status, and `usage` that of all that were reaped.
    namespaces,  ///< To a keeper: the user and the mount namespace, and the root.
    spawned,     ///< To a keeper: `value` is the pid of the last order's leader, or zero.
    quiet,       ///< To a keeper: init is the only process.
    leftovers,   ///< `value` is how many processes the command left behind.
  };
  static constexpr Kind kLastKind = Kind::leftovers;

  Kind kind;
  int value = 0;
  Error error = {};
  Usage usage = {};
};

struct ReceivedReport {
  Report report;
  std::vector<Fd> descriptors;

  Fd take_descriptor() { return descriptors.empty() ? Fd() : std::move(descriptors.front()); }
};

Result<> send(const sys::Channel& channel, const Request& request);
Result<> send(const sys::Channel& channel, const Report& report,
              const std::vector<int>& descriptors = {});

/// Nothing means that the other side is gone.
Result<std::optional<Request>> receive_request(const sys::Channel& channel);
Result<std::optional<ReceivedReport>> receive_report(const sys::Channel& channel);

}  // namespace sandtrap
