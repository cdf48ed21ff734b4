#pragma once

#include <csignal>
#include <functional>
#include <initializer_list>
#include <optional>

#include "sys/fd.hpp"

namespace sandtrap::sys {

/// Blocks some signals for as long as it lives, and offers them through a descriptor instead.
class SignalQueue {
 public:
  struct Arrival {
    int signal;
    bool from_terminal;  ///< Sent by the kernel to a whole process group, as for Ctrl-C.
  };

  static Result<SignalQueue> open(std::initializer_list<int> signals);

  SignalQueue(SignalQueue&&) noexcept = default;
  ~SignalQueue();

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] const sigset_t& previous_mask() const { return previous_mask_; }

  /// Never waits.
  std::optional<Arrival> take();

 private:
  SignalQueue(Fd fd, const sigset_t& previous_mask)
      : fd_(std::move(fd)), previous_mask_(previous_mask) {}

  Fd fd_;
  sigset_t previous_mask_;
};

bool is_ignored(int signal);

/// True for SIGTERM, SIGINT, SIGHUP and SIGQUIT, unless the signal is ignored.
bool asks_to_end(int signal);

enum class Recipients { self, process_group };

/// Sends `signal` and lets it take effect on this process, blocked or not. For a stop signal that
/// means returning once the process is continued.
void suffer_signal(int signal, Recipients recipients);

/// For a read or write of a descriptor that is shared, and so cannot be made non-blocking. If it
/// has to wait, a signal soon interrupts it: it returns what it has moved, or fails with EINTR.
ssize_t without_long_wait(const std::function<ssize_t()>& transfer);

}  // namespace sandtrap::sys
