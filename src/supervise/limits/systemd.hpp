// One D-Bus call to systemd's own socket. libsystemd has no static build, and loading it would cost
// every run more than the call costs the few that need it.
#pragma once

#include <sys/types.h>

#include "base/result.hpp"

namespace sandtrap {

/// Has the systemd of user `uid` move this process into a new scope, whose cgroup is delegated.
/// systemd removes the scope when its last process ends.
Result<> enter_delegated_scope(uid_t uid);

/// The conversation itself, over a socket that is connected.
Result<> request_scope(int bus, uid_t uid, const std::string& unit);

}  // namespace sandtrap
