#pragma once

#include <string>

#include "sys/fd.hpp"

namespace sandtrap {

/// Whether the file or link `name` is the same in two directories: its kind, permissions and bytes.
Result<bool> same_entry(int left_directory, const sys::FileStatus& left, int right_directory,
                        const sys::FileStatus& right, const std::string& name);

}  // namespace sandtrap
