#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "base/value.hpp"

namespace sandtrap {

/// One line, with its newline. Bytes that are not UTF-8 become U+FFFD.
std::string to_json(const Value& value);

constexpr std::size_t kDeepestJson = 64;
constexpr std::size_t kMostJsonItems = 1'000'000;

/// Fails unless `text` is one JSON value within those bounds, with no key twice in an object and no
/// integer beyond 64 bits. The error's message completes "the text is".
Result<Value> read_json(std::string_view text);

/// The same, where the reason does not matter.
std::optional<Value> parse_json(std::string_view text);

/// Finds the "id" of a message that is too large to keep or is damaged elsewhere, so that the
/// message can still be answered. It parses each member of the outermost object by itself.
class IdScanner {
 public:
  static constexpr std::size_t kLongestMember = 4096;

  void feed(std::string_view bytes);
  /// Null if the message has no id, or has ids that differ.
  Value finish();

 private:
  void end_member();

  std::string member_;
  std::optional<Value> id_;
  std::int64_t depth_ = 0;
  bool in_string_ = false;
  bool is_escaped_ = false;
};

Value salvage_id(std::string_view text);

/// Checks only the syntax, and has none of those bounds.
bool is_json(std::string_view text);

/// For what sandtrap reads back itself: every string is percent-encoded, so any bytes survive.
std::string to_exact_json(const Value& value);
std::optional<Value> parse_exact_json(std::string_view text);

}  // namespace sandtrap
