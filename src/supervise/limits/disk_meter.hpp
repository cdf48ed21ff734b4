#pragma once

#include <cstdint>
#include <optional>

#include "base/path.hpp"
#include "base/units.hpp"

namespace sandtrap {

/// The size of a directory on disk. Walking it is slow, so between walks the file system's free
/// space says how much it can have grown.
class DiskMeter {
 public:
  explicit DiskMeter(HostPath directory) : directory_(std::move(directory)) {}

  Bytes walk();

  /// It walks if the estimate is above `suspicious`, or the last walk is old. Others may have
  /// freed space meanwhile, which hides growth until then.
  Bytes estimate(Bytes suspicious);

 private:
  [[nodiscard]] std::uint64_t free_space() const;

  HostPath directory_;
  Bytes walked_;
  std::uint64_t free_when_walked_ = 0;
  Instant next_walk_{};
};

}  // namespace sandtrap
