// What becomes of a single run's writes to its workspace.
#pragma once

#include "app/run.hpp"
#include "sys/manifest.hpp"

namespace sandtrap {

/// Before the run: fails where the caller asked for something that cannot be done afterwards.
Result<> check_changes_can_be_kept(const Policy& policy, const Caller& caller);

/// After it: keeps or applies the changes, and says so in `outcome`. `since` is when it began.
void settle_changes(const PreparedRun& run, sys::FileTime since, Outcome& outcome);

}  // namespace sandtrap
