#pragma once

#include <sched.h>
#include <sys/types.h>

#include <cstddef>
#include <vector>

#include "base/result.hpp"

namespace sandtrap::sys {

/// The processors that a process may run on.
class CpuSet {
 public:
  static Result<CpuSet> of_self();

  [[nodiscard]] std::size_t size() const;

  /// Empty if the caller is running on the only one.
  [[nodiscard]] CpuSet without_current() const;

  /// At most `count` of them, from the caller's own onwards, so that sandboxes spread out as their
  /// launchers do.
  [[nodiscard]] CpuSet narrowed_to(std::size_t count) const;

  /// Zero stands for the caller.
  Result<> apply_to(pid_t process) const;

 private:
  [[nodiscard]] std::size_t bytes() const { return blocks_.size() * sizeof(cpu_set_t); }

  std::vector<cpu_set_t> blocks_{1};  ///< One block is too few beyond 1,024 processors.
};

}  // namespace sandtrap::sys
