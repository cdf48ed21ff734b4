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

/// The integer under `key` in an object that may be refused as a whole, as far as its syntax holds.
/// Nothing if the key has different values.
std::optional<std::int64_t> salvage_integer(std::string_view text, std::string_view key);

/// Whatever its size.
bool is_json(std::string_view text);

/// For what sandtrap reads back itself: every string is percent-encoded, so any bytes survive.
std::string to_exact_json(const Value& value);
std::optional<Value> parse_exact_json(std::string_view text);

}  // namespace sandtrap
