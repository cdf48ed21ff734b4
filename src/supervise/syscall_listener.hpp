#pragma once

#include <list>
#include <map>
#include <vector>

#include "confine/syscall_rules.hpp"
#include "supervise/denials.hpp"
#include "sys/fd.hpp"
#include "sys/poller.hpp"

namespace sandtrap {

/// Answers every seccomp notification of one sandbox, and so learns of the calls that the filter
/// refuses. It lets none through, and if it goes away they fail with ENOSYS.
class SyscallListener {
 public:
  SyscallListener(const SyscallPlan& plan, Denials& denials) : plan_(plan), denials_(denials) {}

  /// A session's commands may each load a filter of their own.
  void add(Fd listener) { listeners_.push_back(std::move(listener)); }
  void watch(sys::Poller& poller);

 private:
  void answer(Fd& listener);

  const SyscallPlan& plan_;
  Denials& denials_;
  std::list<Fd> listeners_;
  std::vector<SyscallRule> rules_;  ///< Made when first needed.
  std::map<int, Refusal> explained_;
};

}  // namespace sandtrap
