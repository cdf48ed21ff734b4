// Files that live in memory and have no name.
#pragma once

#include <string_view>

#include "sys/fd.hpp"

namespace sandtrap::sys {

/// Positioned at its start.
Result<Fd> make_memory_file(std::string_view content);

/// An empty one for another process to write, which cannot make it hold more than `room`.
Result<Fd> make_bounded_memory_file(std::size_t room);

/// What has been written to such a file.
Result<std::string> read_what_was_written(int file);

}  // namespace sandtrap::sys
