#pragma once

#include "survey/caller.hpp"
#include "tools/protocol.hpp"

namespace sandtrap {

/// From inside a sandbox.
ToolReply ask_host(const Environment& environment, const ToolRequest& request);

}  // namespace sandtrap
