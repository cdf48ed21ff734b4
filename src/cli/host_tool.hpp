#pragma once

#include "base/text.hpp"

namespace sandtrap {

/// What this program is inside a sandbox, under the name host-tool. Returns the exit status.
int host_tool(const Strings& arguments);

}  // namespace sandtrap
