// Children that share the caller's memory and run while it waits, as after vfork. They cost a
// fraction of a fork, and can change their own namespaces and ids without changing the caller's.
#pragma once

#include <sys/types.h>

#include <functional>

#include "base/result.hpp"

namespace sandtrap::sys {

/// Runs `task` in a child that shares the caller's descriptors too.
Result<> run_in_shared_child(const std::function<Result<>()>& task);

/// Returns once the child has executed a program, or has exited with what `body` returns. The
/// caller must reap it.
Result<pid_t> spawn(const std::function<int()>& body);

}  // namespace sandtrap::sys
