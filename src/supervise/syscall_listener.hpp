#pragma once

#include <functional>
#include <map>
#include <vector>

#include "confine/syscall_rules.hpp"
#include "supervise/denials.hpp"
#include "sys/fd.hpp"
#include "sys/poller.hpp"

namespace sandtrap {

/// Answers the calls that the filter refuses, and so learns of them. It lets none through, and if
/// it goes away they fail with ENOSYS.
class SyscallListener {
 public:
  SyscallListener(Fd listener, const SyscallPlan& plan)
      : listener_(std::move(listener)), plan_(&plan) {}

  void watch(sys::Poller& poller, const std::function<void(Denial)>& on_denial);

 private:
  void answer(const std::function<void(Denial)>& on_denial);

  Fd listener_;
  const SyscallPlan* plan_;
  std::vector<SyscallRule> rules_;  ///< Made when first needed.
  std::map<int, Refusal> explained_;
};

}  // namespace sandtrap
