// One run, from a request to its outcome.
#pragma once

#include <optional>

#include "app/profiles.hpp"
#include "app/saving_watch.hpp"
#include "packages/package_cache.hpp"
#include "plan/plan.hpp"
#include "supervise/attachments.hpp"
#include "supervise/disk_layer.hpp"
#include "supervise/limits/cgroup.hpp"
#include "supervise/outcome.hpp"
#include "survey/facts.hpp"

namespace sandtrap {

/// A plan, and what it was made from.
struct PlannedRun {
  Policy policy;
  HostFacts facts;
  Plan plan;

  /// One was wanted, but the caller is where none may be.
  [[nodiscard]] bool workspace_was_refused() const {
    return !facts.workspace && policy.workspace_mode != WorkspaceMode::empty;
  }
};

/// A run for which everything is decided and acquired, and nothing has started.
struct PreparedRun : PlannedRun {
  std::optional<DiskLayer> disk_layer;
  Result<Cgroup> cgroup;  ///< Or why there is none.
  std::optional<Packages> packages;
  Strings typed_command = plan.command;  ///< How listings name it.
  SavingDisplay display = {};
};

/// Plans without acquiring anything.
Result<PlannedRun> sketch_run(const Caller& caller, const LoadedPolicy& loaded,
                              const Invocation& invocation);

/// Gets a cgroup and enters it in `facts`. The inner error says why there is none; the outer one
/// means that the run cannot do without.
Result<Result<Cgroup>> provide_cgroup(const Policy& policy, HostFacts& facts, bool for_session);

Result<PreparedRun> prepare_run(const Caller& caller, const PolicyRequest& request,
                                Invocation invocation);

Outcome execute_run(const PreparedRun& run, const Attachments& attachments = {});

}  // namespace sandtrap
