#pragma once

#include <optional>
#include <vector>

#include "git/repository.hpp"
#include "survey/workspace.hpp"
#include "sys/resolve.hpp"

namespace sandtrap {

/// The host directories that an earlier run could have written: the workspace and the writable
/// mounts. A link or a file there must not decide what else this run gets to see.
class UntrustedPlaces {
 public:
  void add(const HostPath& root) { roots_.push_back(root); }
  void add(const Workspace& workspace) {
    add(workspace.directory.path);
    if (workspace.is_home) home_ = workspace.directory.path;
  }
  [[nodiscard]] bool contain(const HostPath& path) const { return any_contains(roots_, path); }

  /// Whether a sandbox had a say in what is there, or in where a link on the way leads.
  [[nodiscard]] bool could_have_made(const HostPath& path) const;
  [[nodiscard]] bool could_have_made(const Resolved& resolved) const;

  /// The link, if any, by which `resolved` leaves the untrusted place that the link is in.
  [[nodiscard]] const Link* escaping_link(const Resolved& resolved) const;

  /// An error that names the escaping link, if there is one.
  Result<> refuse_escape(const Resolved& resolved) const;

  /// The workspace's repository, unless a sandbox could have chosen which that is.
  [[nodiscard]] std::optional<git::Repository> repository_of(const Workspace& workspace) const;

 private:
  std::vector<HostPath> roots_;
  std::optional<HostPath> home_;  ///< As the workspace. A sandbox does not get its dot entries.
};

}  // namespace sandtrap
