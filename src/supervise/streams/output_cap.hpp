#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "policy/policy.hpp"

namespace sandtrap {

/// Keeps the head and the tail of a stream, in memory that does not grow with the stream.
class OutputCap {
 public:
  explicit OutputCap(Limit<Bytes> limit);

  /// Appends to `out` what of `bytes` belongs to the head.
  void feed(std::string_view bytes, std::string& out);

  /// Appends the tail, after a mark if something was left out.
  void finish(std::string& out);

  [[nodiscard]] bool truncated() const { return beyond_head_ > tail_size_; }

 private:
  std::uint64_t head_left_;
  std::uint64_t tail_size_;
  std::uint64_t beyond_head_ = 0;
  std::string cut_character_;  ///< The head's last bytes, if they are not a whole character.
  std::string tail_;
};

}  // namespace sandtrap
