#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sys/fd.hpp"

namespace sandtrap {

/// What a layer has written or deleted among the objects and refs of one git directory.
struct TouchedRepository {
  struct File {
    std::string path;                    ///< In the git directory.
    std::optional<sys::FileStatus> own;  ///< Nothing for a deletion.
    bool is_agreed = false;              ///< It was applied, and not written since.
    bool host_has_changed = false;
  };

  std::vector<File> files;
  bool hides_refs = false;  ///< An opaque directory keeps some of the host's from the sandbox.
  bool is_locked = false;   ///< Git may be at work in it.
};

}  // namespace sandtrap
