#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "base/result.hpp"

namespace sandtrap {

struct Bytes {
  std::uint64_t count = 0;
  auto operator<=>(const Bytes&) const = default;
};

/// A part of the machine's memory.
struct Share {
  double percent = 0;
  bool operator==(const Share&) const = default;
};

struct Count {
  std::uint32_t value = 0;
  auto operator<=>(const Count&) const = default;
};

/// The time of so many processors; it need not be whole.
struct Cpus {
  double value = 0;
  auto operator<=>(const Cpus&) const = default;
};

using Quota = std::variant<Bytes, Share>;

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::nanoseconds;
using Instant = Clock::time_point;

/// Binary and forgiving: "512M", "512MB", "512 MiB", "1.5g". Zero is refused, here and below,
/// because the kernel reads it as "no limit" where a person may mean "nothing".
Result<Bytes> parse_size(std::string_view text);

/// A size or a percentage.
Result<Quota> parse_quota(std::string_view text);

/// "500ms", "30s", "1h30m"; a bare number is seconds.
Result<Duration> parse_duration(std::string_view text);

/// A whole number from 1 to `most`.
Result<Count> parse_count(std::string_view text, std::uint32_t most);

Result<Cpus> parse_cpus(std::string_view text);

Bytes bytes_of(const Quota& quota, Bytes machine_memory);

/// Exact spellings, which parse back to the same value.
std::string to_text(Bytes size);
std::string to_text(const Quota& quota);
std::string to_text(Duration duration);
std::string to_text(Count count);
std::string to_text(Cpus cpus);

/// For people: "11.8G".
std::string to_rounded_text(Bytes size);

}  // namespace sandtrap
