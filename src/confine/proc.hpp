#pragma once

#include <functional>

#include "plan/plan.hpp"
#include "sys/fd.hpp"

namespace sandtrap {

/// A detached /proc of the caller's pid namespace.
Result<Fd> new_proc();

/// Covers the parts of an attached /proc that belong to the whole machine.
Result<> guard_proc(int proc, const Identity& identity,
                    const std::function<Result<Fd>(bool directory)>& make_mask);

}  // namespace sandtrap
