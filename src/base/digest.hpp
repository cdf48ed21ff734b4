#pragma once

#include <string>
#include <string_view>

namespace sandtrap {

/// In hexadecimal.
std::string sha256(std::string_view bytes);

}  // namespace sandtrap
