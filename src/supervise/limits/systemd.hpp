// One D-Bus call to systemd's own socket. libsystemd has no static build, and loading it would cost
// every run more than the call costs the few that need it.
#pragma once

#include <sys/types.h>

#include "base/result.hpp"

namespace sandtrap {

/// The names of cgroups of units. Either may be empty.
struct ScopePlace {
  std::string slice;    ///< Whose limits go on holding.
  std::string part_of;  ///< Stopping it stops the scope, as it would have stopped this process.
};

/// Has the systemd of user `uid` move this process into a new scope, whose cgroup is delegated.
/// systemd removes the scope when its last process ends.
Result<> enter_delegated_scope(uid_t uid, const ScopePlace& place);

/// The conversation itself, over a socket that is connected.
Result<> request_scope(int bus, uid_t uid, const std::string& unit, const ScopePlace& place);

}  // namespace sandtrap
