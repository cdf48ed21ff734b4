#pragma once

#include "changes/scan.hpp"
#include "git/settings.hpp"

namespace sandtrap {

/// Chooses the modification time with which each file arrives on the host, so that make never takes
/// stale output for current. `began` is when the sandbox first ran.
void choose_times(ScannedLayer& scanned, const git::Surroundings& user, sys::FileTime began);

}  // namespace sandtrap
