#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sandtrap {

/// Reads the big-endian fields of an untrusted message. Past the end it gives zeros and empty
/// strings and remembers that it did, so a parser needs one check and no arithmetic on offsets.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view bytes(std::size_t count) {
    if (count > rest_.size()) ran_out_ = true;
    const std::string_view taken = ran_out_ ? std::string_view() : rest_.substr(0, count);
    rest_.remove_prefix(ran_out_ ? rest_.size() : count);
    return taken;
  }

  template <typename Number = std::uint32_t>
  Number number(std::size_t width) {
    Number value = 0;
    for (const char byte : bytes(width)) value = value << 8U | static_cast<std::uint8_t>(byte);
    return value;
  }

  /// A length of `width` bytes, and then that many.
  std::string_view counted(std::size_t width) { return bytes(number(width)); }

  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] bool ran_out() const { return ran_out_; }

 private:
  std::string_view rest_;
  bool ran_out_ = false;
};

inline std::string big_endian(std::uint64_t number, std::size_t width) {
  std::string bytes;
  while (width-- > 0) bytes += static_cast<char>(number >> (8 * width));
  return bytes;
}

}  // namespace sandtrap
