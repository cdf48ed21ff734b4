#pragma once

#include <functional>
#include <optional>

#include "launch/outcome.hpp"
#include "plan/plan.hpp"
#include "sys/fd.hpp"
#include "sys/poller.hpp"

namespace sandtrap {

/// Notices when a limit is reached, and says which ones end the run.
class LimitWatch {
 public:
  LimitWatch(const Plan& plan, Instant start, std::function<void(LimitKind)> end_run);
  LimitWatch(const LimitWatch&) = delete;
  LimitWatch& operator=(const LimitWatch&) = delete;
  LimitWatch(LimitWatch&&) = delete;
  LimitWatch& operator=(LimitWatch&&) = delete;
  ~LimitWatch();

  void use_scratch(Fd scratch) { scratch_ = std::move(scratch); }
  void watch(sys::Poller& poller);

  [[nodiscard]] std::optional<Instant> deadline() const { return deadline_; }

  /// Once the sandbox is gone: a limit that was reached but left the command running.
  std::optional<LimitKind> outlived_limit();

 private:
  void sample_disk();

  const Plan& plan_;
  std::function<void(LimitKind)> end_run_;
  std::optional<Instant> deadline_;
  std::optional<timer_t> wake_up_;
  Fd scratch_;
  Instant next_disk_sample_;
  bool disk_was_full_ = false;
};

}  // namespace sandtrap
