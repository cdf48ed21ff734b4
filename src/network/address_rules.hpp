// Which addresses a name may lead to.
#pragma once

#include <cstdint>

#include "base/ip_address.hpp"

namespace sandtrap {

/// In rising order of what it takes to be let there.
enum class Scope : std::uint8_t {
  internet,         ///< Any rule.
  private_network,  ///< A rule with the exact name.
  restricted,       ///< --add-host: loopback, link-local, cloud metadata and whatever is no host.
};

/// Goes by the address alone. Whether it is one of this machine's is for sys::Routes to say.
Scope scope_of(const IpAddress& address);

}  // namespace sandtrap
