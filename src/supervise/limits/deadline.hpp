#pragma once

#include <csignal>
#include <ctime>
#include <optional>

#include "base/pinned.hpp"
#include "policy/policy.hpp"

namespace sandtrap {

/// When a run's time is up. A supervisor that was stopped along with its job is continued then.
class Deadline : Pinned {
 public:
  Deadline(Instant start, Limit<Duration> timeout) {
    using namespace std::chrono_literals;
    if (!timeout) return;
    due_ = start + *timeout;

    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = SIGCONT;
    timer_t timer{};
    if (::timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) return;
    wake_up_ = timer;
    const itimerspec once{.it_interval = {}, .it_value = {*timeout / 1s, (*timeout % 1s).count()}};
    ::timer_settime(timer, 0, &once, nullptr);
  }

  ~Deadline() {
    if (wake_up_) ::timer_delete(*wake_up_);
  }

  [[nodiscard]] std::optional<Instant> due() const { return due_; }

 private:
  std::optional<Instant> due_;
  std::optional<timer_t> wake_up_;
};

}  // namespace sandtrap
