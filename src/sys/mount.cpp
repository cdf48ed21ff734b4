#include "sys/mount.hpp"

// Only the kernel's header: glibc's <sys/mount.h> lacks these calls before 2.36, and clashes with
// it in 2.36.
#include <linux/mount.h>
#include <sys/syscall.h>

namespace sandtrap::sys {
namespace {

constexpr int kDetach = 2;  // MNT_DETACH

unsigned attributes_of(MountRights rights) {
  return MOUNT_ATTR_NOSUID | (rights.write ? 0U : MOUNT_ATTR_RDONLY) |
         (rights.devices ? 0U : MOUNT_ATTR_NODEV);
}

Result<> set_attributes(int mount, unsigned set, unsigned cleared, int reach) {
  mount_attr change{};
  change.attr_set = set;
  change.attr_clr = cleared;
  return ensure(
      ::syscall(SYS_mount_setattr, mount, "", AT_EMPTY_PATH | reach, &change, sizeof change),
      "restrict a mount (mount_setattr)");
}

}  // namespace

Result<Fd> new_mount(const char* type, const std::vector<MountOption>& options,
                     MountRights rights) {
  const Fd context =
      TRY(checked_fd(::syscall(SYS_fsopen, type, FSOPEN_CLOEXEC), "mount {} (fsopen)", type));
  const auto configure = [&](unsigned command, const char* key, const char* value) {
    return checked(::syscall(SYS_fsconfig, context.get(), command, key, value, 0),
                   "mount {} (fsconfig)", type);
  };
  TRY(configure(FSCONFIG_SET_STRING, "source", type));
  for (const auto& [key, value] : options) {
    TRY(value.empty() ? configure(FSCONFIG_SET_FLAG, key, nullptr)
                      : configure(FSCONFIG_SET_STRING, key, value.c_str()));
  }
  TRY(configure(FSCONFIG_CMD_CREATE, nullptr, nullptr));
  return checked_fd(::syscall(SYS_fsmount, context.get(), FSMOUNT_CLOEXEC, attributes_of(rights)),
                    "mount {} (fsmount)", type);
}

Result<Fd> clone_tree(int directory, const char* name) {
  constexpr int kFlags =
      OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW;
  return checked_fd(::syscall(SYS_open_tree, directory, name, kFlags), "bind (open_tree)");
}

Result<> restrict_tree(int tree, MountRights rights) {
  return set_attributes(tree, attributes_of(rights), 0, AT_RECURSIVE);
}

Result<Fd> restricted_clone(int place, MountRights rights) {
  Fd tree = TRY(clone_tree(place));
  TRY(restrict_tree(tree.get(), rights));
  return tree;
}

Result<> set_read_only(int mount, bool read_only) {
  return read_only ? set_attributes(mount, MOUNT_ATTR_RDONLY, 0, 0)
                   : set_attributes(mount, 0, MOUNT_ATTR_RDONLY, 0);
}

Result<> attach(int tree, int directory, const char* name) {
  return ensure(::syscall(SYS_move_mount, tree, "", directory, name,
                          MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
                "attach a mount (move_mount)");
}

Result<> bind_by_path(const std::string& source, const std::string& dest) {
  return ensure(
      ::syscall(SYS_mount, source.c_str(), dest.c_str(), nullptr, MS_BIND | MS_REC, nullptr),
      "bind {}", source);
}

Result<> detach(int mount) {
  TRY(checked(::fchdir(mount), "enter a mount"));
  return ensure(::syscall(SYS_umount2, ".", kDetach), "unmount");
}

Result<> drop_cached_names(int mount) {
  const Fd context =
      TRY(checked_fd(::syscall(SYS_fspick, mount, "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH),
                     "refresh a mount (fspick)"));
  return ensure(
      ::syscall(SYS_fsconfig, context.get(), FSCONFIG_CMD_RECONFIGURE, nullptr, nullptr, 0),
      "refresh a mount");
}

Result<std::uint64_t> mount_id_of(int fd) {
  struct statx about {};
  TRY(checked(::statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &about), "identify a mount"));
  if ((about.stx_mask & STATX_MNT_ID) == 0)
    return fail_with_errno(ENOSYS, "identify a mount (statx)");
  return std::uint64_t{about.stx_mnt_id};
}

bool is_mount_top(int directory, const char* name) {
  struct statx about {};
  return ::statx(directory, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, 0, &about) == 0 &&
         (about.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

Result<> make_all_private() {
  return ensure(::syscall(SYS_mount, nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr),
                "make the mounts private");
}

Result<> pivot_into(int root) {
  // With "." for both, the old root ends up stacked on the new one and needs no directory there.
  TRY(checked(::fchdir(root), "enter the new root"));
  TRY(about(kPivotRoot,
            checked(::syscall(SYS_pivot_root, ".", "."), "switch to the new root (pivot_root)")));
  return ensure(::syscall(SYS_umount2, ".", kDetach), "unmount the old root");
}

}  // namespace sandtrap::sys
