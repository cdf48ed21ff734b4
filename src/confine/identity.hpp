#pragma once

#include <functional>
#include <string>

#include "plan/sandbox_plan.hpp"

namespace sandtrap {

/// Gives the user namespace of `process` ("self" or a pid) its one user and one group. A process
/// can do this for itself only if the ids are its own.
Result<> write_id_maps(const std::string& process, const Identity& identity);

/// Root's supplementary groups must not go along when it acts as another user.
Result<> leave_supplementary_groups();

/// Takes on the mapped ids. The capabilities stay, because uid 0 has no meaning in the namespace.
Result<> become(const Identity& identity);

/// For a process that will execute a program.
Result<> empty_bounding_set();

/// Gives up every capability, and sees to it that no exec can grant one, here or in any descendant.
Result<> drop_privileges();

/// For a copy of the supervisor: wipes the arguments and the environment. Being non-dumpable keeps
/// others out of its memory, but /proc/PID/cmdline is public.
Result<> forget_the_caller();

/// A command can make its files unreadable to their owner. In a user namespace of its own, this
/// process has capabilities over the caller's files and nothing else. There is no way back, and
/// where that fails, things stay as they were.
void gain_access_to_own_files();

/// Does `work` with no more rights over files than the sandbox has. Only root has more.
Result<> as_the_sandbox(const Identity& identity, const std::function<Result<>()>& work);

}  // namespace sandtrap
