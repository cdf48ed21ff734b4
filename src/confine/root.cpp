#include "confine/root.hpp"

#include "confine/mount_points.hpp"
#include "confine/proc.hpp"
#include "confine/scratch.hpp"
#include "sys/file.hpp"
#include "sys/mount.hpp"

namespace sandtrap {
namespace {

using Kind = MountPoints::Kind;

sys::MountRights rights_of(Access access) {
  return {.write = is_writable(access),
          .devices = access == Access::read_only_devices || access == Access::read_write_devices};
}

Result<Fd> restricted_clone(int place, sys::MountRights rights) {
  Fd tree = TRY(sys::clone_tree(place));
  TRY(sys::restrict_tree(tree.get(), rights));
  return tree;
}

Result<Fd> open_tree_at(const HostPath& source, sys::MountRights rights) {
  return restricted_clone(TRY(sys::open_without_links(AT_FDCWD, source.str(), O_PATH)).get(),
                          rights);
}

Result<Fd> open_source(const Step& step, const HostPath& source) {
  const auto* bind = std::get_if<step::Bind>(&step.action);
  if (bind == nullptr) return sys::open_without_links(AT_FDCWD, source.str(), O_PATH);
  return open_tree_at(source, rights_of(bind->access));
}

class RootBuilder {
 public:
  RootBuilder(const Plan& plan, Sources& sources, ScratchSpace& scratch, int root)
      : plan_(plan),
        sources_(sources),
        scratch_(scratch),
        points_(root),
        workspace_mode_(plan.workspace.mode) {}

  Result<WorkspaceMode> build(int root) {
    TRY(points_.adopt(root));
    TRY(points_.adopt(scratch_.fd()));
    for (std::size_t index = 0; index < plan_.steps.size(); ++index) {
      const Step& step = plan_.steps[index];
      source_ = sources_.take(index);
      auto applied =
          std::visit([&](const auto& action) { return apply(step.dest, action); }, step.action);
      if (!applied) return within(formatted("at {}", step.dest), applied.error());
    }
    return workspace_mode_;
  }

 private:
  Result<> apply(const SandboxPath& dest, const step::Bind& /*bind*/) {
    const bool is_directory = S_ISDIR(TRY(sys::status_of(source_.get())).st_mode);
    return points_.attach(source_.get(), dest, is_directory ? Kind::directory : Kind::file);
  }

  Result<> apply(const SandboxPath& dest, const step::SystemBind& bind) {
    return points_.bind(bind.source, dest, bind.directory ? Kind::directory : Kind::file);
  }

  Result<> apply(const SandboxPath& dest, const step::Overlay& overlay) {
    if (const auto mount = scratch_.overlay_of(source_.get())) {
      TRY(points_.adopt(mount->get()));
      return points_.attach(mount->get(), dest, Kind::directory);
    }
    if (overlay.fallback == step::Overlay::Fallback::read_only) {
      return points_.attach(TRY(restricted_clone(source_.get(), {})).get(), dest, Kind::directory);
    }
    if (overlay.source == plan_.workspace.directory) workspace_mode_ = WorkspaceMode::copy;
    return apply(dest, step::Copy{overlay.source});
  }

  Result<> apply(const SandboxPath& dest, const step::Copy& /*copy*/) {
    Strings covered_later;
    for (const Step& step : plan_.steps) {
      if (dest.contains(step.dest) && !step.is<step::Pin>()) {
        covered_later.push_back(step.dest.relative_to(dest));
      }
    }
    const Fd copy = TRY(scratch_.copy_of(source_.get(), covered_later));
    return points_.attach(copy.get(), dest, Kind::directory);
  }

  Result<> apply(const SandboxPath& dest, const step::Scratch& scratch) {
    return points_.attach(TRY(scratch_.directory(scratch.mode)).get(), dest, Kind::directory);
  }

  Result<> apply(const SandboxPath& dest, const step::File& file) {
    return sys::create_file(TRY(points_.parent_for(dest)), dest.name(), file.content, 0644);
  }

  Result<> apply(const SandboxPath& dest, const step::Symlink& link) {
    const int parent = TRY(points_.parent_for(dest));
    TRY(checked(::symlinkat(link.target.c_str(), parent, dest.name().c_str()), "create a link"));
    return {};
  }

  Result<> apply(const SandboxPath& dest, const step::Proc& /*proc*/) {
    const Fd proc = TRY(new_proc());
    TRY(points_.attach(proc.get(), dest, Kind::directory));
    return guard_proc(proc.get(), plan_.identity, [&](bool directory) {
      return mask_of({directory, step::Mask::Look::unreadable});
    });
  }

  Result<> apply(const SandboxPath& dest, const step::Devpts& /*devpts*/) {
    return points_.attach(TRY(sources_.devpts()), dest, Kind::directory);
  }

  Result<> apply(const SandboxPath& dest, const step::Mask& mask) {
    return points_.cover(TRY(mask_of(mask)).get(), dest);
  }

  Result<> apply(const SandboxPath& dest, const step::Pin& pin) {
    const Fd tree = TRY(sys::clone_tree(TRY(points_.open(dest)).get()));
    if (pin.read_only) TRY(sys::restrict_tree(tree.get(), {}));
    return points_.cover(tree.get(), dest);
  }

  /// Read-only, so that its owner cannot change its mode.
  Result<Fd> mask_of(const step::Mask& mask) {
    const bool readable = mask.look == step::Mask::Look::empty;
    const std::string name = formatted("mask-{}-{}", mask.directory, readable);
    const int made =
        mask.directory ? ::mkdirat(scratch_.fd(), name.c_str(), readable ? 0555 : 0)
                       : ::mknodat(scratch_.fd(), name.c_str(), S_IFREG | (readable ? 0444 : 0), 0);
    if (made != 0 && errno != EEXIST) return fail_with_errno(errno, "create a mask");
    Fd tree = TRY(sys::clone_tree(scratch_.fd(), name.c_str()));
    TRY(sys::set_read_only(tree.get(), true));
    return tree;
  }

  const Plan& plan_;
  Sources& sources_;
  ScratchSpace& scratch_;
  MountPoints points_;
  WorkspaceMode workspace_mode_;
  Fd source_;  ///< Of the step at hand.
};

}  // namespace

Sources::Sources(const Plan& plan) : plan_(plan), opened_(plan.steps.size()) {}

Result<> Sources::open() {
  Result<> outcome;
  const auto keep = [&](Fd& slot, Result<Fd> opened) {
    if (opened) slot = std::move(*opened);
    if (!opened && outcome) outcome = Failure(opened.error());
  };
  for (std::size_t index = 0; index < opened_.size(); ++index) {
    const Step& step = plan_.steps[index];
    const HostPath* source = step.is<step::SystemBind>() ? nullptr : step.source();
    if (source != nullptr && !opened_[index]) keep(opened_[index], open_source(step, *source));
  }
  if (plan_.disk_layer && !disk_layer_) {
    keep(disk_layer_, open_tree_at(*plan_.disk_layer, {.write = true}));
  }
  return outcome;
}

Result<int> Sources::devpts() {
  if (!devpts_) {
    // Terminals come out of one pool for the whole machine.
    devpts_ = TRY(sys::new_mount("devpts", {{"ptmxmode", "0666"}, {"mode", "0620"}, {"max", "256"}},
                                 {.write = true, .devices = true}));
  }
  return devpts_.get();
}

Result<Root> enter_new_root(const Plan& plan, Sources sources) {
  const mode_t callers_umask = ::umask(0);
  // What must be writable has been cloned. The system's binds inherit these restrictions, and no
  // mistake in what follows can change the host.
  TRY(sys::restrict_tree(TRY(sys::open_at(AT_FDCWD, "/", O_PATH)).get(), {}));
  ScratchSpace scratch = TRY(ScratchSpace::create(plan.limits.disk, sources.take_disk_layer()));

  const Fd root = TRY(sys::new_mount("tmpfs", {{"mode", "0755"}}, {.write = true}));
  TRY(checked(::mkdirat(scratch.fd(), "root", 0755), "create the root"));
  TRY(sys::attach(root.get(), scratch.fd(), "root"));

  const WorkspaceMode mode = TRY(RootBuilder(plan, sources, scratch, root.get()).build(root.get()));
  TRY(sys::set_read_only(root.get(), true));
  TRY(sys::pivot_into(root.get()));
  ::umask(callers_umask);
  return Root{std::move(scratch).release(), mode};
}

}  // namespace sandtrap
