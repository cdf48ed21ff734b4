#pragma once

#include "changes/scan.hpp"
#include "git/settings.hpp"

namespace sandtrap {

/// Chooses the modification time with which each file arrives on the host, so that make never takes
/// stale output for current. `began` is when the sandbox first ran. `records` is the directory of
/// the layer's records, where times are reserved for the changes that are left out.
void choose_times(ScannedLayer& scanned, const git::Surroundings& user, sys::FileTime began,
                  int records);

}  // namespace sandtrap
