#pragma once

namespace sandtrap::sys {

/// While it lives, this process runs ahead of ordinary ones, as far as it is allowed to.
class PriorityBoost {
 public:
  PriorityBoost();
  PriorityBoost(PriorityBoost&&) = delete;
  ~PriorityBoost();

 private:
  int nice_;
  bool is_real_time_;
  bool is_reniced_;
};

}  // namespace sandtrap::sys
