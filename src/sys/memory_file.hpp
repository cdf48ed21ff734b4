// Files that live in memory and have no name.
#pragma once

#include <string_view>

#include "sys/fd.hpp"

namespace sandtrap::sys {

/// Positioned at its start.
Result<Fd> make_memory_file(std::string_view content);

/// An empty file for another process to write. It cannot grow beyond `room` bytes.
Result<Fd> make_bounded_memory_file(std::size_t room);

/// What has been written to such a file.
Result<std::string> read_what_was_written(int file);

}  // namespace sandtrap::sys
