#pragma once

#include <vector>

#include "tools/server.hpp"

namespace sandtrap {

/// What a command gets besides its plan and its standard streams.
struct Attachments {
  /// They stay open in its program, and their numbers follow its arguments.
  std::vector<int> descriptors;
  ToolServer* tools = nullptr;  ///< If the plan has a socket for them.
};

}  // namespace sandtrap
