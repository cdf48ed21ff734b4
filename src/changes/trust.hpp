// Which changes could make the host run something by itself.
#pragma once

#include <vector>

#include "changes/scan.hpp"
#include "git/settings.hpp"

namespace sandtrap {

struct TrustRules {
  git::Surroundings user;
  std::vector<HostPath> own_files;  ///< The profiles in use, the binary and sandtrap's directories.
  Strings patterns;                 ///< The policy's.
  bool is_home = false;             ///< Whether the workspace is a home directory.
};

/// Gives an `objection` to each change that must be looked at first. The workspace's layer is the
/// first of `layers`.
void raise_objections(ScannedLayers& layers, const TrustRules& rules);

}  // namespace sandtrap
