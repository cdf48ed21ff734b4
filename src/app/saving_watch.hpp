#pragma once

#include <functional>
#include <optional>

#include "app/profiles.hpp"
#include "supervise/outcome.hpp"
#include "sys/signals.hpp"

namespace sandtrap {

struct SavingDisplay {
  Notify warn;  ///< For what must be said at once.
  /// These two are set where somebody is watching.
  std::function<void(Bytes more)> progress;
  Notify tell;
};

/// Attends to signals while a run's changes are saved. None of them ends the saving, except a
/// Ctrl-C that the user was told would do so.
class SavingWatch {
 public:
  SavingWatch(sys::SignalQueue& signals, const SavingDisplay& display, Outcome& outcome)
      : signals_(signals), display_(display), outcome_(outcome) {}

  /// Fails if the user has abandoned the changes.
  Result<> advance(Bytes more);

  /// Takes the signals that came too late to abandon anything.
  void conclude();

  [[nodiscard]] bool was_abandoned() const { return was_abandoned_; }

 private:
  bool note(sys::SignalQueue::Arrival arrival);
  void answer_ctrl_c();

  sys::SignalQueue& signals_;
  const SavingDisplay& display_;
  Outcome& outcome_;
  std::optional<Instant> announced_;
  bool was_abandoned_ = false;
};

}  // namespace sandtrap
