#pragma once

#include <cstdint>

#include "sys/fd.hpp"

namespace sandtrap {

/// The namespaces that init is born in. It enters the network and cgroup ones later.
std::uint64_t namespaces_of_init();

Result<> set_host_name();
Result<> enter_cgroup_namespace();

/// Moves the caller into a new network namespace, whose only interface is a loopback that is up,
/// and returns that namespace.
Result<Fd> make_network();
Result<> enter_network(int network);

}  // namespace sandtrap
