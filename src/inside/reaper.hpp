#pragma once

#include <sys/types.h>

#include <optional>

#include "inside/messages.hpp"
#include "sys/signals.hpp"

namespace sandtrap {

/// The work of a command's parent while it runs: reaping, and carrying out the supervisor's
/// requests.
class Reaper {
 public:
  /// `terminal` is the sandbox's pty, or -1.
  static Result<Reaper> create(const sys::Channel& channel, int terminal);

  /// Returns once `command` has ended, and that is reported.
  Result<> serve(pid_t command);

  /// For init, after serve(). The kernel would end them too, but not count their CPU time.
  [[nodiscard]] Result<> end_leftovers() const;

  [[nodiscard]] int fd() const { return children_.fd(); }

 private:
  Reaper(const sys::Channel& channel, int terminal, sys::SignalQueue children)
      : channel_(channel), terminal_(terminal), children_(std::move(children)) {}

  Result<> reap();
  Result<> take_request();
  Result<> park();
  void unpark();
  [[nodiscard]] pid_t foreground_group() const;

  const sys::Channel& channel_;
  int terminal_;
  sys::SignalQueue children_;
  pid_t command_ = 0;
  pid_t canary_ = 0;
  std::optional<int> command_status_;
  std::optional<pid_t> parked_group_;
};

}  // namespace sandtrap
