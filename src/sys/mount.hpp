// The descriptor-based mount calls. A mount is made detached, restricted, and only then attached.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sys/fd.hpp"

namespace sandtrap::sys {

/// Every mount is nosuid; these say what else it allows.
struct MountRights {
  bool write = false;
  bool devices = false;
};

struct MountOption {
  const char* key;
  std::string value;  ///< Empty for a flag.
};

Result<Fd> new_mount(const char* type, const std::vector<MountOption>& options, MountRights rights);

/// A detached copy of the tree at `name` under `directory`, or at `directory` itself.
Result<Fd> clone_tree(int directory, const char* name = "");

/// Takes away, from a whole tree, whatever `rights` does not allow.
Result<> restrict_tree(int tree, MountRights rights);

/// clone_tree(), then restrict_tree().
Result<Fd> restricted_clone(int place, MountRights rights);

/// Leaves the mounts below `mount` as they are.
Result<> set_read_only(int mount, bool read_only);

/// Mounts `tree` on `name` under `directory`, or on `directory` itself.
Result<> attach(int tree, int directory, const char* name = "");

/// Costs a third of cloning and attaching, but follows links in both paths, so it is only for paths
/// that nobody else can change. The new mounts have the restrictions of the source's.
Result<> bind_by_path(const std::string& source, const std::string& dest);

/// Takes the mount whose top `mount` is out of the tree. It changes the current directory.
Result<> detach(int mount);

/// Makes a file system look its names up afresh, but for those that are in use.
Result<> drop_cached_names(int mount);

Result<std::uint64_t> mount_id_of(int fd);

/// Whether `name` under `directory`, or `directory` itself, is a mount point.
bool is_mount_top(int directory, const char* name = "");

/// Stops mounts from spreading into or out of this namespace.
Result<> make_all_private();

/// Makes `root` the root and lets go of every mount outside it.
Result<> pivot_into(int root);
/// The subject of the error if pivot_root itself fails, as it does under some containers' filters.
constexpr std::string_view kPivotRoot = "pivot_root";

}  // namespace sandtrap::sys
