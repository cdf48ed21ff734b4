// One run, from a request to its outcome.
#pragma once

#include <optional>

#include "app/profiles.hpp"
#include "host/cgroup.hpp"
#include "host/disk_layer.hpp"
#include "host/facts.hpp"
#include "launch/outcome.hpp"
#include "plan/plan.hpp"

namespace sandtrap {

/// A run for which everything is decided, and nothing has started.
struct PreparedRun {
  HostFacts facts;
  Plan plan;
  bool workspace_was_refused = false;  ///< One was wanted, but the caller is where none may be.
  std::optional<DiskLayer> disk_layer;
  Result<Cgroup> cgroup;  ///< Or why there is none.
};

Result<PreparedRun> prepare_run(const Caller& caller, const PolicyRequest& request,
                                const Invocation& invocation);

Outcome execute_run(const PreparedRun& run);

}  // namespace sandtrap
