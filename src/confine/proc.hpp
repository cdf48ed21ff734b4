#pragma once

#include "plan/sandbox_plan.hpp"
#include "sys/fd.hpp"

namespace sandtrap {

inline SandboxPath proc_path() { return SandboxPath("/proc"); }

/// A detached /proc of the caller's pid namespace.
Result<Fd> new_proc();

/// Covers the parts of an attached /proc that belong to the whole machine.
Result<> guard_proc(int proc, int scratch, const Identity& identity);

}  // namespace sandtrap
