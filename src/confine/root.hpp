// Building the root file system: one loop over the plan's steps.
#pragma once

#include <functional>

#include "confine/mount_points.hpp"
#include "confine/scratch.hpp"
#include "confine/sources.hpp"

namespace sandtrap {

/// The subject of the error where the kernel refuses an overlay that has no fallback.
constexpr std::string_view kOverlaySubject = "overlay";

class NewRoot {
 public:
  /// An empty root, but for a /proc that is not guarded yet. For root that takes as many mounts as
  /// all the rest, so another process does it meanwhile. The `sources` must be open.
  static Result<NewRoot> stage(const SandboxPlan& plan, Sources sources);

  /// Applies the steps. `await_proc` must return only once /proc is guarded.
  Result<> populate(const std::function<Result<>()>& await_proc);

  /// Makes it the caller's root, and lets go of the host's.
  [[nodiscard]] Result<> enter() const;

  [[nodiscard]] int scratch() const { return scratch_.fd(); }

  [[nodiscard]] int fd() const { return root_.get(); }

  /// -1 if the sandbox has none.
  [[nodiscard]] int proc() const { return proc_.get(); }

  /// Differs from the plan's where an overlay fell back.
  [[nodiscard]] WorkspaceMode workspace_mode() const { return workspace_mode_; }

 private:
  NewRoot(const SandboxPlan& plan, Sources sources, ScratchSpace scratch, Fd root);

  Result<> mount_proc();
  Result<> attach_own(const Fd& tree, const SandboxPath& dest,
                      MountPoints::Content content = MountPoints::Content::fresh);

  Result<> apply(const SandboxPath& dest, const step::Bind& bind);
  Result<> apply(const SandboxPath& dest, const step::SystemBind& bind);
  Result<> apply(const SandboxPath& dest, const step::Overlay& overlay);
  Result<> apply(const SandboxPath& dest, const step::Copy& copy);
  Result<> apply(const SandboxPath& dest, const step::Scratch& scratch);
  Result<> apply(const SandboxPath& dest, const step::Stored& stored);
  Result<> apply(const SandboxPath& dest, const step::File& file);
  Result<> apply(const SandboxPath& dest, const step::Symlink& link);
  static Result<> apply(const SandboxPath& dest, const step::Proc& proc);
  Result<> apply(const SandboxPath& dest, const step::Devpts& devpts);
  Result<> apply(const SandboxPath& dest, const step::Mask& mask);
  Result<> apply(const SandboxPath& dest, const step::Pin& pin);

  const SandboxPlan& plan_;
  Sources sources_;
  ScratchSpace scratch_;
  Fd root_;
  MountPoints points_;
  Fd proc_;
  Fd source_;  ///< Of the step at hand.
  WorkspaceMode workspace_mode_;
};

}  // namespace sandtrap
