// Bringing a running sandbox up to date with the host, from outside. Nothing inside keeps the
// capabilities that this takes.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "plan/plan.hpp"
#include "sys/fd.hpp"

namespace sandtrap {

class Renewal {
 public:
  struct Handles {
    Fd user_namespace;
    Fd mount_namespace;
    Fd root;
  };

  /// Must come before any command, which could move the directories above a mount.
  static Result<Renewal> open(const Plan& plan, Handles handles);

  /// Makes the overlays forget what they have cached of the host, and mounts each of `guards` that
  /// is not in place.
  Result<> renew(std::span<const Step> guards);

  [[nodiscard]] int root() const { return handles_.root.get(); }

 private:
  /// The top of a mount.
  struct Anchor {
    SandboxPath dest;
    Fd top;
    bool is_live_overlay;
  };

  Renewal(const Plan& plan, Handles handles) : plan_(&plan), handles_(std::move(handles)) {}

  [[nodiscard]] Result<> enter() const;
  [[nodiscard]] Result<Fd> open_place(const SandboxPath& dest) const;
  Result<> mount_guard(const Step& guard);
  [[nodiscard]] Result<Fd> make_lone_mask(const step::Mask& mask) const;

  const Plan* plan_;
  Handles handles_;
  std::vector<Anchor> anchors_;
  std::map<SandboxPath, std::uint64_t> mounted_;  ///< The id of the guard that was last put there.
};

}  // namespace sandtrap
