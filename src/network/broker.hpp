// The network broker, as its owner sees it. The owner is whichever process holds the sandbox.
#pragma once

#include <memory>

#include "supervise/services.hpp"

namespace sandtrap {

/// Null if the plan has no broker. It takes the published ports, so that one in use is an error
/// before anything starts. `plan` must outlive it.
Result<std::unique_ptr<NetworkService>> start_broker(const SandboxPlan& plan);

}  // namespace sandtrap
