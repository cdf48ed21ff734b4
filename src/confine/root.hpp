// Building the root file system: one loop over the plan's steps.
#pragma once

#include <functional>

#include "confine/scratch.hpp"
#include "confine/sources.hpp"

namespace sandtrap {

/// The subject of the error where the kernel refuses an overlay that has no fallback.
constexpr std::string_view kOverlaySubject = "overlay";

struct NewRoot {
  Fd top;
  ScratchSpace scratch;
  Fd proc;                       ///< Unless the sandbox has none.
  WorkspaceMode workspace_mode;  ///< Differs from the plan's where an overlay fell back.
};

/// For root, guarding /proc takes as many mounts as all the rest, so another process does that
/// while the steps are applied.
struct ProcGuard {
  std::function<Result<>(const NewRoot&)> start;
  std::function<Result<>()> await;  ///< Must return only once /proc is guarded.
};

Result<NewRoot> build_root(const SandboxPlan& plan, Sources sources, const ProcGuard& proc_guard);

/// Makes `root` the caller's root, and lets go of the host's.
Result<> enter_root(const NewRoot& root);

}  // namespace sandtrap
