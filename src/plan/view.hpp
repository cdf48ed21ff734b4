#pragma once

#include <cstdint>
#include <vector>

#include "plan/step.hpp"
#include "sys/resolve.hpp"

namespace sandtrap {

/// A root file system while it is being planned: at most one step for each path, parents first.
class View {
 public:
  /// Why a step is there, which decides what may displace it.
  enum class Role : std::uint8_t {
    system,
    private_space,
    toolchain,
    workspace,
    requested,
    support
  };

  struct Entry {
    Step step;
    Role role;
  };

  /// Replaces what was at that very path.
  void add(Step step, Role role);

  /// Adds a link or a file, unless something is there already or the place is in a host directory,
  /// where nothing may be created.
  void add_unless_covered(Step step);

  /// Recreates the host's links, so that a path works inside as it was spelt.
  void add_links(const std::vector<Link>& links);

  /// Removes the system's steps beneath `path`, for a mount that takes their place.
  void clear_system_below(const SandboxPath& path);

  /// The entry that decides what is at `path`; null if none does.
  [[nodiscard]] const Entry* entry_at(const SandboxPath& path) const;

  /// Whether the host's `path` is seen at the same path.
  [[nodiscard]] bool shows(const HostPath& path) const;

  /// Where `path` ends up by the view's own links.
  [[nodiscard]] SandboxPath follow_links(SandboxPath path) const;

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  std::vector<Step> steps() &&;

 private:
  std::vector<Entry> entries_;
};

}  // namespace sandtrap
