// The parts of the operating system that every sandbox sees.
#pragma once

#include <vector>

#include "sys/resolve.hpp"

namespace sandtrap {

/// Those that exist here, with the largest trees first.
std::vector<Resolved> find_system_paths();
std::vector<Resolved> find_devices();

/// Whether `path` lies in a tree that is shown whole, such as /usr.
bool is_in_system_tree(const HostPath& path);

/// Service accounts have homes such as / and /usr/sbin, which must not be covered or hidden.
bool can_be_home(const HostPath& path);

}  // namespace sandtrap
