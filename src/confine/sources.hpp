#pragma once

#include <vector>

#include "plan/sandbox_plan.hpp"
#include "sys/fd.hpp"

namespace sandtrap {

/// The host paths of a plan, each opened once.
class Sources {
 public:
  explicit Sources(const SandboxPlan& plan) : plan_(plan), opened_(plan.steps.size()) {}

  /// Opens all that is not open yet, and reports the first failure. Root acting as another user
  /// calls this as each of the two, since either may be the only one with access.
  Result<> open();

  /// The sandbox's devpts, from which a terminal is needed before there is a root.
  Result<int> devpts();

  Fd take(std::size_t step_index) { return std::move(opened_.at(step_index)); }
  Fd take_disk_layer() { return std::move(disk_layer_); }

 private:
  const SandboxPlan& plan_;
  std::vector<Fd> opened_;  ///< One for each step: a detached tree for a bind, else a directory.
  Fd disk_layer_;
  Fd devpts_;
};

}  // namespace sandtrap
