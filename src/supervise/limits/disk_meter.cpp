#include "supervise/limits/disk_meter.hpp"

#include <sys/vfs.h>

#include "sys/file.hpp"
#include "sys/tree.hpp"

namespace sandtrap {

std::uint64_t DiskMeter::free_space() const {
  struct statfs space {};
  if (::statfs(directory_.c_str(), &space) != 0) return 0;
  return space.f_bfree * static_cast<std::uint64_t>(space.f_bsize);
}

Bytes DiskMeter::walk() {
  const Instant begun = Clock::now();
  free_when_walked_ = free_space();
  const auto directory = sys::open_at(AT_FDCWD, directory_.str(), O_PATH);
  walked_ = directory ? sys::measure_tree(directory->get()) : Bytes();
  const Instant now = Clock::now();
  next_walk_ = now + std::max<Duration>(std::chrono::seconds(1), 100 * (now - begun));
  return walked_;
}

Bytes DiskMeter::estimate(Bytes suspicious) {
  const Bytes guess{walked_.count + free_when_walked_ - std::min(free_when_walked_, free_space())};
  return guess > suspicious || Clock::now() >= next_walk_ ? walk() : guess;
}

}  // namespace sandtrap
