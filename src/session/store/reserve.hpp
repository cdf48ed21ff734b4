// Room that is set aside in the state directory. A keeper needs a few inodes and blocks to start,
// for the overlay's work directory, its socket and its locks; and on a full disk, it takes a keeper
// to remove what has filled it.
#pragma once

#include "base/path.hpp"

namespace sandtrap {

/// Sets aside as much as fits. `registry` is the directory of sessions.
void fill_reserve(const HostPath& registry);

/// Frees that room if the disk is nearly full.
void release_reserve_if_needed(const HostPath& registry);

}  // namespace sandtrap
