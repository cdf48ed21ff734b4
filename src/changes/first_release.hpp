#pragma once

#include "changes/layer.hpp"

namespace sandtrap {

/// Corrects a manifest that the first release wrote. That took whatever the host put beneath an
/// opaque directory for a file that the sandbox had deleted.
void forget_files_never_seen(Layer& layer);

}  // namespace sandtrap
