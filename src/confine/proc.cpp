#include "confine/proc.hpp"

#include "confine/scratch.hpp"
#include "sys/file.hpp"
#include "sys/mount.hpp"

namespace sandtrap {

Result<> guard_proc(int proc, int scratch, const Identity& identity) {
  // Root owns every entry, needs no capability to read its own files, and a chmod of one changes
  // it for the whole machine. For anyone else the kernel's own modes do most of the work.
  const Strings names = identity.host_uid == 0
                            ? TRY(sys::list_directory(proc))
                            : Strings{"sys", "sysrq-trigger", "irq", "bus", "keys"};
  TRY(checked(::fchdir(proc), "enter /proc"));
  // For the moment, so that each bind inherits it.
  TRY(sys::set_read_only(proc, true));
  const std::string* masked_file = nullptr;
  for (const std::string& name : names) {
    if (parse_number<pid_t>(name)) continue;
    auto status = sys::status_at(proc, name);
    if (!status && status.error().errno_value == ENOENT) continue;
    const mode_t mode = TRY(std::move(status)).st_mode;
    if (S_ISLNK(mode)) continue;

    // No namespace confines the list of keys.
    if ((mode & S_IROTH) != 0 && name != "keys") {
      TRY(sys::bind_by_path(name, name));
    } else if (masked_file != nullptr && !S_ISDIR(mode)) {
      TRY(sys::bind_by_path(*masked_file, name));
    } else {
      const Fd mask = TRY(make_mask(scratch, {S_ISDIR(mode), step::Mask::Look::unreadable}));
      TRY(sys::attach(mask.get(), proc, name.c_str()));
      if (!S_ISDIR(mode)) masked_file = &name;
    }
  }
  return sys::set_read_only(proc, false);
}

}  // namespace sandtrap
