#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/value.hpp"

namespace sandtrap {

/// One line, with its newline. Bytes that are not UTF-8 become U+FFFD.
std::string to_json(const Value& value);

constexpr std::size_t kDeepestJson = 64;
constexpr std::size_t kMostJsonItems = 1'000'000;

/// Nothing unless `text` is one JSON value within those bounds, with no key twice in an object.
std::optional<Value> parse_json(std::string_view text);

/// Whatever its size.
bool is_json(std::string_view text);

/// For what sandtrap reads back itself: every string is percent-encoded, so any bytes survive.
std::string to_exact_json(const Value& value);
std::optional<Value> parse_exact_json(std::string_view text);

}  // namespace sandtrap
