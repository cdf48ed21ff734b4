#pragma once

#include <optional>

#include "app/run.hpp"
#include "sys/signals.hpp"

namespace sandtrap {

/// Attends to signals while a run's changes are saved. None of them ends the saving, except a
/// Ctrl-C that the user was told would do so.
class SavingWatch {
 public:
  SavingWatch(sys::SignalQueue& signals, const SavingDisplay& display, Outcome& outcome)
      : signals_(signals), display_(display), outcome_(outcome) {}

  /// Fails if the user has abandoned the changes.
  Result<> advance(Bytes more) {
    while (const auto arrival = signals_.take()) {
      if (note(*arrival)) answer_ctrl_c();
    }
    if (was_abandoned_) return fail(ErrorCode::io_error, "the command's changes were abandoned");
    if (display_.progress) display_.progress(more);
    return {};
  }

  /// Takes the signals that came too late to abandon anything.
  void conclude() {
    while (const auto arrival = signals_.take()) note(*arrival);
  }

  [[nodiscard]] bool was_abandoned() const { return was_abandoned_; }

 private:
  // A user who holds the key down, or presses it in a burst, has not read the announcement.
  static constexpr Duration kTimeToRead = std::chrono::milliseconds(500);

  /// True for a Ctrl-C.
  bool note(sys::SignalQueue::Arrival arrival) {
    if (!sys::asks_to_end(arrival.signal)) return false;
    // The caller still learns that the run was interrupted.
    if (!outcome_.signal) outcome_.signal = arrival.signal;
    const bool is_ctrl_c = arrival.signal == SIGINT && arrival.from_terminal;
    if (is_ctrl_c) outcome_.interrupted_from_terminal = true;
    return is_ctrl_c;
  }

  void answer_ctrl_c() {
    if (announced_) {
      was_abandoned_ = was_abandoned_ || Clock::now() - *announced_ >= kTimeToRead;
    } else if (display_.tell) {
      display_.tell("saving the command's changes; press Ctrl-C again to abandon them");
      announced_ = Clock::now();
    }
  }

  sys::SignalQueue& signals_;
  const SavingDisplay& display_;
  Outcome& outcome_;
  std::optional<Instant> announced_;
  bool was_abandoned_ = false;
};

}  // namespace sandtrap
