#pragma once

namespace sandtrap {

/// Whether the keeper may serve the peer of `socket`. No sandbox is shown the keeper's socket; this
/// holds even if one is.
bool is_owner_outside_any_sandbox(int socket);

}  // namespace sandtrap
