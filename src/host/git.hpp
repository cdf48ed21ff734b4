// Finding git's directories and the user's name. No program runs, and a `.git` file is believed
// only if what it names points back at it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/caller.hpp"
#include "host/untrusted.hpp"

namespace sandtrap {

struct Repository {
  HostPath git_directory;
  HostPath common_directory;  ///< Differs from `git_directory` in a linked work tree.

  /// The files through which a change could make git run a program on the host.
  [[nodiscard]] std::vector<HostPath> control_files(const HostPath& work_tree) const;
};

bool is_work_tree_root(const Resolved& directory);

std::optional<Repository> find_repository(const Resolved& work_tree,
                                          const UntrustedPlaces& untrusted);

struct GitIdentity {
  std::string name;
  std::string email;
};

GitIdentity read_git_identity(const Caller& caller, const std::optional<Repository>& repository);

}  // namespace sandtrap
