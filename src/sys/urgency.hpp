#pragma once

namespace sandtrap::sys {

/// While it lives, this process runs ahead of ordinary ones, as far as it is allowed to.
class Urgency {
 public:
  Urgency();
  Urgency(const Urgency&) = delete;
  Urgency& operator=(const Urgency&) = delete;
  Urgency(Urgency&&) = delete;
  Urgency& operator=(Urgency&&) = delete;
  ~Urgency();

 private:
  int nice_;
  bool is_real_time_;
  bool is_reniced_;
};

}  // namespace sandtrap::sys
