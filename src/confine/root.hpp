// Building the root file system: one loop over the plan's steps.
#pragma once

#include <vector>

#include "plan/plan.hpp"
#include "sys/fd.hpp"

namespace sandtrap {

/// The host paths of a plan, each opened once.
class Sources {
 public:
  explicit Sources(const Plan& plan);

  /// Opens all that is not open yet, and reports the first failure. Root acting as another user
  /// calls this as each of the two, since either may be the only one with access.
  Result<> open();

  /// The sandbox's devpts, from which a terminal is needed before there is a root.
  Result<int> devpts();

  Fd take(std::size_t step_index) { return std::move(opened_.at(step_index)); }
  Fd take_disk_layer() { return std::move(disk_layer_); }

 private:
  const Plan& plan_;
  std::vector<Fd> opened_;  ///< One for each step: a detached tree for a bind, else a directory.
  Fd disk_layer_;
  Fd devpts_;
};

struct Root {
  Fd scratch;
  WorkspaceMode workspace_mode;  ///< Differs from the plan's where an overlay fell back.
};

/// Builds the root, makes it the caller's, and lets go of the host's.
Result<Root> enter_new_root(const Plan& plan, Sources sources);

}  // namespace sandtrap
