#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/path.hpp"
#include "git/repository.hpp"
#include "sys/fd.hpp"

namespace sandtrap {

/// Git's HEAD, index and packed refs as they were before a command. Git replaces them by renaming,
/// so a descriptor keeps the old bytes at no cost. An editor that runs `git status` on the host
/// during the command thus causes no conflict.
class HeldFiles {
 public:
  HeldFiles() = default;

  /// Those of its submodules too, as far as a few descriptors go.
  explicit HeldFiles(const git::Repository& repository);

  /// Whether a missing file of this git directory is known to have been missing.
  [[nodiscard]] bool covers(const HostPath& git_directory) const;

  [[nodiscard]] std::optional<sys::FileStatus> status(const HostPath& path) const;
  [[nodiscard]] std::optional<std::string> read(const HostPath& path) const;

 private:
  void hold_directory(const HostPath& git_directory);
  void hold_submodules(const HostPath& directory);

  std::map<HostPath, Fd> files_;
  std::vector<HostPath> directories_;
  int looks_left_ = 32;
};

}  // namespace sandtrap
