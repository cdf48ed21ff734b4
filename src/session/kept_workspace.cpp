#include "session/kept_workspace.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "changes/scan.hpp"
#include "confine/identity.hpp"
#include "host/disk_layer.hpp"
#include "plan/session.hpp"
#include "sys/copy.hpp"
#include "sys/file.hpp"

namespace sandtrap {

using Form = sys::Manifest::Form;

bool KeptWorkspace::can_hold_layers() const {
  struct statfs about {};
  return ::fstatfs(session_.fd(), &about) == 0 && about.f_type != OVERLAYFS_SUPER_MAGIC &&
         about.f_type != NFS_SUPER_MAGIC && keeps_user_attributes(session_.fd());
}

Result<WorkspaceMode> KeptWorkspace::prepare(WorkspaceMode wanted) {
  mode_ = wanted;
  if (const auto& path = session_.info().workspace)
    host_ = TRY(sys::open_at(AT_FDCWD, path->str(), O_PATH));
  if (wanted != WorkspaceMode::overlay && wanted != WorkspaceMode::copy) return mode_;
  const Fd lock = TRY(session_.lock_layer(true));
  Layer layer = TRY(session_.open_layer());
  const std::string as_stored = layer.manifest.serialised();
  const auto store = [&] {
    return layer.manifest.serialised() == as_stored
               ? Result<>()
               : session_.store(layer.manifest, sys::Durability::lazy);
  };
  if (wanted == WorkspaceMode::overlay && layer.manifest.form == Form::changes &&
      can_hold_layers() && !convert_to_overlay(layer)) {
    layer.manifest.form = Form::overlay;
    mode_ = WorkspaceMode::copy;
  }
  if (layer.manifest.form != Form::overlay || !can_hold_layers()) mode_ = WorkspaceMode::copy;
  if (mode_ == WorkspaceMode::overlay) {
    // A layer too deep to scan can still be used, if only to mend it.
    std::ignore = drop_unchanged(layer);
  } else if (layer.manifest.form == Form::overlay) {
    TRY(convert_to_changes(
        layer, [&] { return session_.store(layer.manifest, sys::Durability::synced); }));
  }
  TRY(store());
  return mode_;
}

void KeptWorkspace::mark_time() {
  if (!is_behind_) since_ = sys::file_time_now();
}

Result<> KeptWorkspace::catch_up(const Plan& plan, const std::vector<Step>& guards) const {
  if (mode_ != WorkspaceMode::copy) return {};
  Plan guarded = plan;
  guarded.steps.insert(guarded.steps.end(), guards.begin(), guards.end());
  const Strings hidden = covered_in_workspace(guarded);

  const Fd lock = TRY(session_.lock_layer(true));
  Layer layer = TRY(session_.open_layer());
  const std::string as_stored = layer.manifest.serialised();
  const auto copied = as_the_sandbox(plan.identity, [&] {
    return sys::copy_tree(layer.host.get(), layer.files.get(), layer.manifest, hidden);
  });
  if (layer.manifest.serialised() != as_stored)
    TRY(session_.store(layer.manifest, sys::Durability::lazy));
  if (!copied) return within("while copying the workspace", copied.error());
  return {};
}

bool KeptWorkspace::was_replaced() const {
  if (!host_ || mode_ == WorkspaceMode::copy) return false;
  const auto then = sys::status_of(host_.get());
  const auto now = sys::status_at(AT_FDCWD, session_.info().workspace.value_or(HostPath()).str());
  return !then || !now || !sys::same_file(*then, *now);
}

bool KeptWorkspace::is_unwritten_or_no_overlay() const {
  if (mode_ != WorkspaceMode::overlay) return true;
  const auto written = sys::list_directory(
      session_.fd(), formatted("{}/{}", Session::kFilesDirectory, stored::kWorkspace), 1);
  return written && written->empty();
}

void KeptWorkspace::uncover(Liveness liveness) const {
  if (is_unwritten_or_no_overlay()) return;
  const auto lock = session_.lock_layer(false);
  if (!lock || !*lock) return;
  if (auto layer = session_.open_layer(); layer && drop_outdated(*layer, liveness)) {
    std::ignore = session_.store(layer->manifest, sys::Durability::lazy);
  }
}

void KeptWorkspace::record() {
  if (!since_ || is_unwritten_or_no_overlay()) return;
  const auto recorded = [&]() -> Result<bool> {
    const Fd lock = TRY(session_.lock_layer(false));
    if (!lock) return false;
    Layer layer = TRY(session_.open_layer());
    layer.manifest.since = *since_;
    if (TRY(record_bases(layer))) TRY(session_.store(layer.manifest, sys::Durability::lazy));
    return true;
  }();
  is_behind_ = !recorded.value_or(false);
}

}  // namespace sandtrap
