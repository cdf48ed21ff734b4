#include "base/digest.hpp"

#include <sha2.h>
#include <xxhash.h>

#include <array>

namespace sandtrap {

std::string sha256(std::string_view bytes) {
  std::array<char, SHA256_DIGEST_STRING_LENGTH> text{};
  return ::SHA256Data(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size(),
                      text.data());
}

std::uint64_t checksum(std::string_view bytes, std::uint64_t seed) {
  return ::XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace sandtrap
