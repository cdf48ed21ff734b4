#include "confine/root.hpp"

#include "confine/proc.hpp"
#include "survey/diagnosis.hpp"
#include "sys/file.hpp"
#include "sys/mount.hpp"

namespace sandtrap {
namespace {

using Kind = MountPoints::Kind;

/// So that what is created has exactly the mode that it is given.
class NoUmask {
 public:
  NoUmask() : callers_(::umask(0)) {}
  NoUmask(const NoUmask&) = delete;
  NoUmask& operator=(const NoUmask&) = delete;
  NoUmask(NoUmask&&) = delete;
  NoUmask& operator=(NoUmask&&) = delete;
  ~NoUmask() { ::umask(callers_); }

 private:
  mode_t callers_;
};

Result<> at(const SandboxPath& dest, Result<> applied) {
  if (!applied) return within(formatted("at {}", dest), applied.error());
  return {};
}

}  // namespace

NewRoot::NewRoot(const SandboxPlan& plan, Sources sources, ScratchSpace scratch, Fd root)
    : plan_(plan),
      sources_(std::move(sources)),
      scratch_(std::move(scratch)),
      root_(std::move(root)),
      points_(root_.get()),
      workspace_mode_(plan.workspace.mode) {}

Result<NewRoot> NewRoot::stage(const SandboxPlan& plan, Sources sources) {
  // What must be writable has been cloned. The system's binds inherit these restrictions, and no
  // mistake in what follows can change the host.
  TRY(sys::restrict_tree(TRY(sys::open_at(AT_FDCWD, "/", O_PATH)).get(), {}));
  ScratchSpace scratch = TRY(ScratchSpace::create(plan, sources.take_disk_layer()));

  Fd root = TRY(sys::new_mount("tmpfs", {{"mode", "0755"}}, {.write = true}));
  TRY(checked(::mkdirat(scratch.fd(), "root", S_IRWXU), "create the root"));
  TRY(sys::attach(root.get(), scratch.fd(), "root"));

  NewRoot staged(plan, std::move(sources), std::move(scratch), std::move(root));
  TRY(staged.points_.adopt(staged.root_.get()));
  if (std::ranges::any_of(plan.steps, &Step::is<step::Proc>)) {
    TRY(at(proc_path(), about(facility::kProc, staged.mount_proc())));
  }
  return staged;
}

Result<> NewRoot::mount_proc() {
  proc_ = TRY(new_proc());
  return points_.attach(proc(), proc_path(), Kind::directory);
}

Result<> NewRoot::attach_own(const Fd& tree, const SandboxPath& dest,
                             MountPoints::Content content) {
  TRY(points_.adopt(tree.get(), content));
  return points_.attach(tree.get(), dest, Kind::directory);
}

Result<> NewRoot::populate(const std::function<Result<>()>& await_proc) {
  const NoUmask exact_modes;
  const SandboxPath proc = proc_path();
  const auto apply_step = [&](const Step& step) -> Result<> {
    // A guard that came later would cover it.
    if (proc.contains(step.dest) && !step.is<step::Proc>()) TRY(await_proc());
    return at(step.dest, std::visit([&](const auto& action) { return apply(step.dest, action); },
                                    step.action));
  };
  for (std::size_t index = 0; index < plan_.steps.size(); ++index) {
    source_ = sources_.take(index);
    TRY(apply_step(plan_.steps[index]));
  }
  // A session's are mounted before each command, as the host's files are then.
  if (plan_.lifetime == Lifetime::one_command) {
    for (const Step& guard : plan_.guards) TRY(apply_step(guard));
  }
  return await_proc();
}

Result<> NewRoot::enter() const {
  TRY(sys::set_read_only(root_.get(), true));
  return sys::pivot_into(root_.get());
}

Result<> NewRoot::apply(const SandboxPath& dest, const step::Bind& /*bind*/) {
  const bool is_directory = S_ISDIR(TRY(sys::status_of(source_.get())).st_mode);
  return points_.attach(source_.get(), dest, is_directory ? Kind::directory : Kind::file);
}

Result<> NewRoot::apply(const SandboxPath& dest, const step::SystemBind& bind) {
  return points_.bind(bind.source, dest, bind.directory ? Kind::directory : Kind::file);
}

Result<> NewRoot::apply(const SandboxPath& dest, const step::Overlay& overlay) {
  const auto mount = scratch_.overlay_of(source_.get(), plan_.layer_name(dest));
  if (mount) return attach_own(*mount, dest);
  if (overlay.fallback == step::Overlay::Fallback::none)
    return about(kOverlaySubject, Result<>(Failure(mount.error())));
  if (overlay.fallback == step::Overlay::Fallback::read_only) {
    const Fd tree = TRY(sys::restricted_clone(source_.get(), {}));
    return points_.attach(tree.get(), dest, Kind::directory);
  }
  if (overlay.source == plan_.workspace.directory) workspace_mode_ = WorkspaceMode::copy;
  return apply(dest, step::Copy{overlay.source});
}

Result<> NewRoot::apply(const SandboxPath& dest, const step::Copy& /*copy*/) {
  const Fd copy =
      TRY(scratch_.copy_of(source_.get(), plan_.covered_beneath(dest), plan_.layer_name(dest)));
  return attach_own(copy, dest);
}

Result<> NewRoot::apply(const SandboxPath& dest, const step::Scratch& scratch) {
  return attach_own(TRY(scratch_.directory(scratch.mode)), dest);
}

Result<> NewRoot::apply(const SandboxPath& dest, const step::Stored& stored) {
  // A workspace has the host's links, which a mount point may well lead through.
  const bool is_copy = plan_.workspace.includes(dest) && plan_.workspace.directory;
  return attach_own(TRY(scratch_.stored(stored.name)), dest,
                    is_copy ? MountPoints::Content::fresh : MountPoints::Content::stored);
}

Result<> NewRoot::apply(const SandboxPath& dest, const step::File& file) {
  return sys::create_file(TRY(points_.parent_for(dest)), dest.name(), file.content, 0644);
}

Result<> NewRoot::apply(const SandboxPath& dest, const step::Symlink& link) {
  const int parent = TRY(points_.parent_for(dest));
  TRY(checked(::symlinkat(link.target.c_str(), parent, dest.name().c_str()), "create a link"));
  return {};
}

Result<> NewRoot::apply(const SandboxPath& /*dest*/, const step::Proc& /*proc*/) {
  return {};  // It was staged.
}

Result<> NewRoot::apply(const SandboxPath& dest, const step::Devpts& /*devpts*/) {
  return points_.attach(TRY(sources_.devpts()), dest, Kind::directory);
}

Result<> NewRoot::apply(const SandboxPath& dest, const step::Mask& mask) {
  return points_.cover(TRY(make_mask(scratch(), mask)).get(), dest);
}

Result<> NewRoot::apply(const SandboxPath& dest, const step::Pin& pin) {
  const Fd tree = TRY(sys::clone_tree(TRY(points_.open(dest)).get()));
  if (pin.read_only) TRY(sys::restrict_tree(tree.get(), {}));
  return points_.cover(tree.get(), dest);
}

}  // namespace sandtrap
