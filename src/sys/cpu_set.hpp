#pragma once

#include <sched.h>
#include <sys/types.h>

#include <array>
#include <cstddef>

#include "base/result.hpp"

namespace sandtrap::sys {

/// The processors that a process may run on.
class CpuSet {
 public:
  static Result<CpuSet> of_self();

  [[nodiscard]] std::size_t size() const;

  /// Empty if the caller is running on the only processor of the set.
  [[nodiscard]] CpuSet without_current() const;

  /// At most `count` of them, from the caller's own onwards, so that sandboxes spread out as their
  /// launchers do.
  [[nodiscard]] CpuSet narrowed_to(std::size_t count) const;

  /// Zero stands for the caller.
  Result<> apply_to(pid_t process) const;

 private:
  /// A block has 1,024 processors, and Linux can be built for at most 8,192.
  std::array<cpu_set_t, 8> blocks_{};
  static constexpr std::size_t kBytes = sizeof blocks_;
};

}  // namespace sandtrap::sys
