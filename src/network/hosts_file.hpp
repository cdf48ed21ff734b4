#pragma once

#include <string_view>
#include <vector>

#include "policy/network_rules.hpp"

namespace sandtrap {

/// What a file in the format of hosts(5) has for `name`.
std::vector<IpAddress> addresses_in_hosts_file(std::string_view file, const HostName& name);

}  // namespace sandtrap
