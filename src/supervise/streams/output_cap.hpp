#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "base/encoding.hpp"
#include "policy/policy.hpp"

namespace sandtrap {

/// Keeps the head and the tail of a stream, in memory that does not grow with the stream.
class OutputCap {
 public:
  explicit OutputCap(Limit<Bytes> limit)
      : head_left_(limit ? limit->count - limit->count / 2
                         : std::numeric_limits<std::uint64_t>::max()),
        tail_size_(limit ? limit->count / 2 : 0) {}

  /// Appends to `out` what of `bytes` belongs to the head.
  void feed(std::string_view bytes, std::string& out) {
    if (head_left_ > 0) {
      const std::string_view head = bytes.substr(0, head_left_);
      bytes.remove_prefix(head.size());
      head_left_ -= head.size();
      out.append(cut_character_).append(head);
      // Cutting within a character would make text that was UTF-8 come back as base64.
      constexpr std::uint64_t kLongestRemainder = 3;
      const std::size_t kept =
          head_left_ < kLongestRemainder ? without_partial_end(out).size() : out.size();
      cut_character_ = out.substr(kept);
      out.resize(kept);
    }
    beyond_head_ += bytes.size();
    tail_ += bytes;
    // Trimming only at twice the size keeps the copying linear.
    if (tail_.size() / 2 > tail_size_) tail_.erase(0, tail_.size() - tail_size_);
  }

  /// Appends the tail, after a mark if something was left out.
  void finish(std::string& out) {
    std::string_view tail = tail_;
    if (truncated()) {
      tail = without_partial_start(tail.substr(tail.size() - tail_size_));
      out += formatted("\n[sandtrap: {} bytes omitted]\n",
                       cut_character_.size() + beyond_head_ - tail.size());
    } else {
      out += cut_character_;
    }
    out += tail;
  }

  [[nodiscard]] bool truncated() const { return beyond_head_ > tail_size_; }

 private:
  std::uint64_t head_left_;
  std::uint64_t tail_size_;
  std::uint64_t beyond_head_ = 0;
  std::string cut_character_;  ///< The head's last bytes, if they are not a whole character.
  std::string tail_;
};

}  // namespace sandtrap
