#include "confine/renewal.hpp"

#include <sched.h>

#include <ranges>

#include "confine/identity.hpp"
#include "confine/scratch.hpp"
#include "sys/file.hpp"
#include "sys/mount.hpp"
#include "sys/shared_child.hpp"

namespace sandtrap {

Result<Renewal> Renewal::open(const Plan& plan, Handles handles) {
  Renewal renewal(plan, std::move(handles));
  for (const Step& step : plan.steps) {
    if (step.is<step::SystemBind>() || (step.source() == nullptr && !step.is<step::Stored>()))
      continue;
    const auto* overlay = std::get_if<step::Overlay>(&step.action);
    // A toolchain's cache is worth more than news of it.
    const bool is_live =
        overlay != nullptr && overlay->fallback != step::Overlay::Fallback::read_only;
    renewal.anchors_.push_back(
        {step.dest, TRY(sys::open_in_root(renewal.root(), step.dest, O_PATH)), is_live});
  }
  return renewal;
}

Result<> Renewal::renew(std::span<const Step> guards) {
  if (guards.empty() && std::ranges::none_of(anchors_, &Anchor::is_live_overlay)) return {};
  return sys::run_in_shared_child([&]() -> Result<> {
    TRY(enter());
    for (const Anchor& anchor : anchors_) {
      if (anchor.is_live_overlay) TRY(sys::drop_cached_names(anchor.top.get()));
    }
    for (const Step& guard : guards) {
      if (auto mounted = mount_guard(guard); !mounted) {
        return within(formatted("at {}", guard.dest), mounted.error());
      }
    }
    return {};
  });
}

Result<> Renewal::enter() const {
  TRY(checked(::setns(handles_.user_namespace.get(), CLONE_NEWUSER),
              "enter the sandbox's user namespace"));
  TRY(checked(::setns(handles_.mount_namespace.get(), CLONE_NEWNS), "enter the sandbox's mounts"));
  ::umask(0);
  return plan_->identity.differs_from_caller ? become(plan_->identity) : Result<>();
}

Result<Fd> Renewal::open_place(const SandboxPath& dest) const {
  for (const Anchor& anchor : std::views::reverse(anchors_)) {
    if (anchor.dest != dest && anchor.dest.contains(dest)) {
      return sys::open_beneath(anchor.top.get(), dest.relative_to(anchor.dest), O_PATH);
    }
  }
  return sys::open_in_root(root(), dest, O_PATH);
}

Result<> Renewal::mount_guard(const Step& guard) {
  // The host's path has no link in it. Where the session has one, or nothing, or a file of another
  // kind, it has replaced what there was to guard.
  auto opened = open_place(guard.dest);
  const int reason = opened ? 0 : opened.error().errno_value;
  if (reason == ENOENT || reason == ENOTDIR || reason == ELOOP) return {};
  const Fd place = TRY(std::move(opened));
  if (sys::is_mount_top(place.get()) && mounted_[guard.dest] == TRY(sys::mount_id_of(place.get())))
    return {};

  Fd tree;
  if (const auto* mask = std::get_if<step::Mask>(&guard.action)) {
    tree = TRY(make_lone_mask({S_ISDIR(TRY(sys::status_of(place.get())).st_mode), mask->look,
                               mask->content, mask->writable}));
  } else {
    tree = TRY(sys::clone_tree(place.get()));
    if (std::get<step::Pin>(guard.action).read_only) TRY(sys::restrict_tree(tree.get(), {}));
  }
  TRY(sys::attach(tree.get(), place.get()));
  mounted_[guard.dest] = TRY(sys::mount_id_of(tree.get()));
  return {};
}

/// A mask is cut from a tmpfs, which must be attached for that. On top of the root nobody sees it.
Result<Fd> Renewal::make_lone_mask(const step::Mask& mask) const {
  const Fd tmpfs = TRY(sys::new_mount("tmpfs", {{"size", "1m"}}, {.write = true}));
  TRY(sys::attach(tmpfs.get(), root()));
  auto tree = make_mask(tmpfs.get(), mask);
  TRY(sys::detach(tmpfs.get()));
  return tree;
}

}  // namespace sandtrap
