#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sandtrap {

/// In hexadecimal.
std::string sha256(std::string_view bytes);

/// XXH3: quick, and good only for telling accidental changes. Pass one piece's result as the `seed`
/// of the next.
std::uint64_t checksum(std::string_view bytes, std::uint64_t seed = 0);

}  // namespace sandtrap
