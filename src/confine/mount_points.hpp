#pragma once

#include <string>
#include <vector>

#include "base/path.hpp"
#include "sys/fd.hpp"

namespace sandtrap {

/// Finds and makes places in the new root. Links resolve inside that root, and nothing is ever
/// created except on a file system that sandtrap made itself.
class MountPoints {
 public:
  enum class Kind { directory, file };

  explicit MountPoints(int root) : root_(root) {}

  /// Allows creation on the file system of `mount`.
  Result<> adopt(int mount);

  /// The directory in which to create `dest`. It stays valid until the next call.
  Result<int> parent_for(const SandboxPath& dest);

  /// Mounts `tree` at `dest`, making the place if it is missing.
  Result<> attach(int tree, const SandboxPath& dest, Kind kind);

  /// The same for a host path that is safe to bind by name.
  Result<> bind(const HostPath& source, const SandboxPath& dest, Kind kind);

  /// Mounts `tree` over what is at `dest`.
  Result<> cover(int tree, const SandboxPath& dest);

  Result<Fd> open(const SandboxPath& path) const;

 private:
  struct Directory {
    SandboxPath path;
    Fd fd;
    bool is_own = false;
  };

  Result<Directory*> parent_of(const SandboxPath& dest);
  Result<Directory> open_entry(const Directory& parent, const SandboxPath& path) const;
  [[nodiscard]] Result<Directory> open_directory(const SandboxPath& path) const;
  /// False if the place is there already, or in a host directory.
  Result<bool> create(const SandboxPath& dest, Kind kind);

  int root_;
  std::vector<dev_t> own_devices_;
  std::vector<Directory>
      way_;  ///< From the root to the last parent, since neighbours come in runs.
};

}  // namespace sandtrap
