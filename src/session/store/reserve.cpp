#include "session/store/reserve.hpp"

#include <sys/statvfs.h>

#include "sys/file.hpp"

namespace sandtrap {
namespace {

// Empty directories: each holds an inode, and a block wherever a directory needs one.
constexpr unsigned kReserveParts = 24;

HostPath reserve_of(const HostPath& registry) { return registry.parent() / "reserve"; }

HostPath reserve_part(const HostPath& registry, unsigned number) {
  return reserve_of(registry) / std::to_string(number);
}

bool is_nearly_full(const HostPath& path) {
  constexpr unsigned kPlenty = 4 * kReserveParts;
  struct statvfs space {};
  if (::statvfs(path.c_str(), &space) != 0) return false;
  // A file system without a bound reports a total of zero.
  return (space.f_blocks != 0 && space.f_bavail < kPlenty) ||
         (space.f_files != 0 && space.f_favail < kPlenty);
}

}  // namespace

void fill_reserve(const HostPath& registry) {
  if (sys::exists(reserve_part(registry, kReserveParts))) return;
  ::mkdir(reserve_of(registry).c_str(), S_IRWXU);
  for (unsigned number = 1; number <= kReserveParts; ++number) {
    if (::mkdir(reserve_part(registry, number).c_str(), S_IRWXU) != 0 && errno != EEXIST) return;
  }
}

void release_reserve_if_needed(const HostPath& registry) {
  if (!is_nearly_full(registry)) return;
  for (unsigned number = kReserveParts; number > 0; --number)
    ::rmdir(reserve_part(registry, number).c_str());
}

}  // namespace sandtrap
