#pragma once

#include <set>
#include <string>
#include <vector>

#include "changes/scan.hpp"

namespace sandtrap {

/// The history that a layer adds to one store of objects.
struct NewHistory {
  std::string git_directory;  ///< The one that has the objects, with a slash after it.
  git::Hash hash = git::Hash::sha1;
  bool is_on_host = false;
  std::set<std::string> tips;    ///< What the sandbox's refs and logs have come to name.
  std::set<std::string> known;   ///< What the host's refs name, or in a clone the remote's.
  std::set<std::string> staged;  ///< What the sandbox's index names, and the host's does not.
  std::string shallow;
};

std::vector<NewHistory> new_histories(const ScannedLayer& scanned);

}  // namespace sandtrap
