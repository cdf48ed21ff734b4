#include "confine/identity.hpp"

#include <grp.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "sys/file.hpp"

namespace sandtrap {

Result<> write_id_maps(const std::string& process, const Identity& identity) {
  const auto write = [&](const char* name, const std::string& content) {
    return sys::write_to(AT_FDCWD, formatted("/proc/{}/{}", process, name), content);
  };
  TRY(write("setgroups", "deny"));
  TRY(write("uid_map", formatted("{} {} 1\n", identity.uid, identity.host_uid)));
  return write("gid_map", formatted("{} {} 1\n", identity.gid, identity.host_gid));
}

Result<> leave_supplementary_groups() {
  if (::getgroups(0, nullptr) == 0) return {};
  TRY(checked(::setgroups(0, nullptr), "leave root's groups"));
  return {};
}

Result<> become(const Identity& identity) {
  // glibc's wrappers would interrupt every other thread to change its ids too.
  const auto [uid, gid] = std::pair(identity.uid, identity.gid);
  TRY(checked(::syscall(SYS_setresgid, gid, gid, gid), "act as group {}", identity.host_gid));
  TRY(checked(::syscall(SYS_setresuid, uid, uid, uid), "act as user {}", identity.host_uid));
  return {};
}

Result<> drop_privileges() {
  // This empties every set, the bounding one included, and locks the securebits.
  TRY(checked(::cap_set_mode(CAP_MODE_NOPRIV), "drop capabilities"));
  TRY(checked(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no_new_privs"));
  // libcap does not report a failure to shrink the bounding set.
  if (::cap_get_mode() != CAP_MODE_NOPRIV) {
    return fail(ErrorCode::setup_failed, "capabilities remain after they were dropped");
  }
  return {};
}

}  // namespace sandtrap
