// The keeper's care of a session's workspace.
#pragma once

#include "changes/upkeep.hpp"
#include "plan/plan.hpp"
#include "session/session.hpp"

namespace sandtrap {

class KeptWorkspace {
 public:
  explicit KeptWorkspace(const Session& session) : session_(session) {}

  /// Whether the session's directory is on a file system that can take an overlay's writes.
  [[nodiscard]] bool can_hold_layers() const;

  /// Readies the layer to be mounted. Returns the mode that it is ready for: `wanted`, or copy
  /// where it cannot be an overlay.
  Result<WorkspaceMode> prepare(WorkspaceMode wanted);

  /// A copy takes on the host's edits, except where the plan or `guards` cover it.
  Result<> catch_up(const Plan& plan, const std::vector<Step>& guards) const;

  /// No command is running, and one is about to see the host as it is now.
  void mark_time();

  /// Lets the host's edits through where an overlay has a copy that the session never changed.
  void uncover(Liveness liveness) const;

  /// Whether the host has another directory at that path by now, as after a new clone.
  [[nodiscard]] bool was_replaced() const;

  /// Notes which of the host's files the commands have written over. What fails here costs at worst
  /// a needless conflict.
  void record();

 private:
  [[nodiscard]] bool is_unwritten_or_no_overlay() const;

  const Session& session_;
  Fd host_;
  WorkspaceMode mode_ = WorkspaceMode::empty;
  std::optional<sys::FileTime> since_;
  bool is_behind_ = false;  ///< The last record() did not get through.
};

}  // namespace sandtrap
