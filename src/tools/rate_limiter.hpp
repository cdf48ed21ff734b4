#pragma once

#include <algorithm>

#include "base/units.hpp"

namespace sandtrap {

/// How many requests a command may make: a burst at once, and then a steady rate.
class RateLimiter {
 public:
  static constexpr int kBurst = 500;
  static constexpr int kPerSecond = 100;

  bool take(Instant now) {
    const Instant next = std::max(paid_until_, now) + kCost;
    if (next - now > kBurst * kCost) return false;
    paid_until_ = next;
    return true;
  }

 private:
  static constexpr Duration kCost = Duration(std::chrono::seconds(1)) / kPerSecond;

  Instant paid_until_{};
};

}  // namespace sandtrap
