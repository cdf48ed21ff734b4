#pragma once

#include <set>
#include <string_view>
#include <vector>

#include "git/settings.hpp"

namespace sandtrap {

constexpr std::string_view kRunAsHook = "git runs it as a hook";

/// The places that the host's own settings and links make it run or obey, wherever those lead.
class GuardedPaths {
 public:
  /// Only what lies in one of `trees` can be changed.
  GuardedPaths(std::vector<HostPath> trees, const git::Surroundings& user)
      : trees_(std::move(trees)), user_(user) {}

  /// The path, all beneath it, and each link on the way to it.
  void guard(const HostPath& path, std::string_view reason);

  /// What git runs or reads settings from in this work tree, and in its submodules. It need not
  /// have a repository yet.
  void guard_work_tree(const HostPath& work_tree);

  /// Empty if `path` is not guarded. A link could also redirect what lies beneath it.
  [[nodiscard]] std::string_view reason_for(const HostPath& path, bool is_link) const;

 private:
  struct Guarded {
    HostPath path;
    std::string_view reason;
  };

  void guard_submodules(const HostPath& work_tree);
  void guard_hooks(const HostPath& directory, const HostPath& work_tree);
  void guard_program(std::string_view word, const HostPath& work_tree);
  void guard_programs(std::string_view command, const HostPath& work_tree);

  std::vector<HostPath> trees_;
  const git::Surroundings& user_;
  std::vector<Guarded> guarded_;
  std::set<HostPath> work_trees_;
};

}  // namespace sandtrap
