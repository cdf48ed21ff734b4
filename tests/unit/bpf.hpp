// Running seccomp filters without loading them, and having libseccomp build its own.
#pragma once

#include <linux/seccomp.h>

#include <vector>

#include "confine/seccomp.hpp"

namespace sandtrap {

/// Throws on an unknown instruction, and on a load or a jump that is out of bounds.
Verdict interpret(const Filter& filter, const seccomp_data& call);

/// What libseccomp makes of the rules. Its conditions have no order and a call has no default of
/// its own, so there is one filter for all first cases, one for all second cases, and so on.
class ReferenceFilter {
 public:
  explicit ReferenceFilter(const std::vector<SyscallRule>& rules);

  [[nodiscard]] Verdict judge(const seccomp_data& call) const;

 private:
  std::vector<Filter> cases_;
  Filter otherwise_;
};

}  // namespace sandtrap
