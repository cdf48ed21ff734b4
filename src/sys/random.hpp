#pragma once

#include <cstddef>
#include <string>

#include "base/result.hpp"

namespace sandtrap::sys {

/// For names that nobody can guess or has used.
Result<std::string> random_hex(std::size_t digits);

}  // namespace sandtrap::sys
