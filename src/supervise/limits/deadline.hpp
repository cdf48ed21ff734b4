#pragma once

#include <ctime>
#include <optional>

#include "policy/policy.hpp"

namespace sandtrap {

/// When a run's time is up. A supervisor that was stopped along with its job is continued then.
class Deadline {
 public:
  Deadline(Instant start, Limit<Duration> timeout);
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
  Deadline(Deadline&&) = delete;
  Deadline& operator=(Deadline&&) = delete;
  ~Deadline();

  [[nodiscard]] std::optional<Instant> due() const { return due_; }

 private:
  std::optional<Instant> due_;
  std::optional<timer_t> wake_up_;
};

}  // namespace sandtrap
