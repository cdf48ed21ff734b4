#include "confine/proc.hpp"

#include "sys/file.hpp"
#include "sys/mount.hpp"

namespace sandtrap {

Result<Fd> new_proc() { return sys::new_mount("proc", {}, {.write = true}); }

Result<> guard_proc(int proc, const Identity& identity,
                    const std::function<Result<Fd>(bool directory)>& make_mask) {
  // Root owns every entry, needs no capability to read its own files, and a chmod of one changes
  // it for the whole machine. For anyone else the kernel's own modes do most of the work.
  const Strings names = identity.host_uid == 0
                            ? TRY(sys::list_directory(proc))
                            : Strings{"sys", "sysrq-trigger", "irq", "bus", "keys"};
  for (const std::string& name : names) {
    if (parse_number<pid_t>(name)) continue;
    const auto status = sys::status_at(proc, name);
    if (!status && status.error().errno_value == ENOENT) continue;
    const mode_t mode = TRY(Result<sys::FileStatus>(status)).st_mode;
    if (S_ISLNK(mode)) continue;

    // No namespace confines the list of keys.
    const bool secret = (mode & S_IROTH) == 0 || name == "keys";
    const Fd cover = TRY(secret ? make_mask(S_ISDIR(mode)) : sys::clone_tree(proc, name.c_str()));
    if (!secret) TRY(sys::make_read_only(cover.get()));
    TRY(sys::attach(cover.get(), proc, name.c_str()));
  }
  return {};
}

}  // namespace sandtrap
