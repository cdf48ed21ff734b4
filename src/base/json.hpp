#pragma once

#include <string>

#include "base/value.hpp"

namespace sandtrap {

/// One line, with its newline. Bytes that are not UTF-8 become U+FFFD.
std::string to_json(const Value& value);

}  // namespace sandtrap
