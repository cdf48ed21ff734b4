// Work on whole directory trees. None of it follows a link.
#pragma once

#include <string>

#include "base/text.hpp"
#include "base/units.hpp"

namespace sandtrap::sys {

/// Copies what is in `source` into `target`, with modes and times. Sockets and devices are left
/// out. What cannot be read, and the relative paths in `left_empty`, arrive without content.
Result<> copy_tree(int source, int target, const Strings& left_empty);

/// The space taken by as much of the tree as can be read.
Bytes measure_tree(int directory);

/// Removes `name`, whatever the modes and the depth beneath it. Nothing may be writing there.
Result<> remove_tree(int directory, const std::string& name);

}  // namespace sandtrap::sys
