#include "session/store/reserve.hpp"

#include <sys/statvfs.h>

#include "sys/file.hpp"

namespace sandtrap {
namespace {

// Each part is a file, which holds an inode. The first also holds a block for each.
constexpr unsigned kReserveParts = 24;
constexpr off_t kBlock = 4096;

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
    const auto part = sys::open_at(AT_FDCWD, reserve_part(registry, number).str(),
                                   O_WRONLY | O_CREAT | O_NOFOLLOW, S_IRUSR | S_IWUSR);
    if (!part) return;
    for (off_t at = 0; number == 1 && at < kReserveParts * kBlock; at += kBlock) {
      if (::posix_fallocate(part->get(), at, kBlock) != 0) return;
    }
  }
}

void release_reserve_if_needed(const HostPath& registry) {
  if (!is_nearly_full(registry)) return;
  for (unsigned number = kReserveParts; number > 0; --number)
    ::unlink(reserve_part(registry, number).c_str());
}

}  // namespace sandtrap
