#include "sys/signals.hpp"

#include <sys/signalfd.h>

#include <ctime>

namespace sandtrap::sys {
namespace {

sigset_t set_of(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

}  // namespace

Result<SignalQueue> SignalQueue::open(std::initializer_list<int> signals) {
  const sigset_t set = set_of(signals);
  Fd fd = TRY(checked_fd(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "create a signalfd"));
  sigset_t previous;
  TRY(checked(::sigprocmask(SIG_BLOCK, &set, &previous), "block signals"));
  return SignalQueue(std::move(fd), previous);
}

SignalQueue::~SignalQueue() {
  if (!fd_) return;
  // What is still queued came too late for its purpose and must not strike when unblocked.
  while (take()) {
  }
  ::sigprocmask(SIG_SETMASK, &previous_mask_, nullptr);
}

// NOLINTNEXTLINE(readability-make-member-function-const): it consumes a signal
std::optional<SignalQueue::Arrival> SignalQueue::take() {
  signalfd_siginfo info{};
  if (::read(fd(), &info, sizeof info) != sizeof info) return std::nullopt;
  return Arrival{static_cast<int>(info.ssi_signo), info.ssi_code == SI_KERNEL};
}

bool is_ignored(int signal) {
  struct sigaction action {};
  return ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

bool asks_to_end(int signal) {
  return (signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT) &&
         !is_ignored(signal);
}

void suffer_signal(int signal, Recipients recipients) {
  const sigset_t set = set_of({signal});
  sigset_t previous;
  ::kill(recipients == Recipients::self ? ::getpid() : 0, signal);
  ::sigprocmask(SIG_UNBLOCK, &set, &previous);
  ::sigprocmask(SIG_SETMASK, &previous, nullptr);
}

ssize_t without_long_wait(const std::function<ssize_t()>& transfer) {
  // It repeats, since the first signal may come before the wait begins.
  constexpr timespec kInterval{.tv_sec = 0, .tv_nsec = 10'000'000};
  constexpr itimerspec kTicking{.it_interval = kInterval, .it_value = kInterval};
  // Not SIGALRM, which the caller may have set to end sandtrap.
  sigevent tick{};
  tick.sigev_notify = SIGEV_SIGNAL;
  tick.sigev_signo = SIGRTMIN;
  struct sigaction interrupt {};
  interrupt.sa_handler = [](int) {};
  const sigset_t set = set_of({tick.sigev_signo});
  timer_t timer{};
  if (::sigaction(tick.sigev_signo, &interrupt, nullptr) != 0 ||
      ::sigprocmask(SIG_UNBLOCK, &set, nullptr) != 0 ||
      ::timer_create(CLOCK_MONOTONIC, &tick, &timer) != 0) {
    // EAGAIN would have the transfer tried again for ever.
    if (errno == EAGAIN) errno = ENOMEM;
    return -1;
  }
  const ssize_t count = ::timer_settime(timer, 0, &kTicking, nullptr) == 0 ? transfer() : -1;
  const int reason = errno;
  ::timer_delete(timer);
  errno = reason;
  return count;
}

}  // namespace sandtrap::sys
