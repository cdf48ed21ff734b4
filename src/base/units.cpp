#include "base/units.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "base/text.hpp"

namespace sandtrap {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kSizeHint = "write a size such as 512M, 1.5G or 4096, or 'none'";
constexpr std::string_view kDurationHint =
    "write a duration such as 500ms, 30s or 1h30m, or 'none'";
constexpr std::string_view kSizePrefixes = "KMGTP";

// Below these, doubles are exact and sums with a clock reading cannot overflow.
constexpr double kLargestSize = 0x1p53;
constexpr Duration kLongestDuration = 24h * 365 * 100;

struct TimeUnit {
  std::string_view spellings;  ///< The first is the one printed.
  Duration length;
};

constexpr std::array<TimeUnit, 7> kTimeUnits{{
    {"d day days", 24h},
    {"h hr hour hours", 1h},
    {"m min mins minute minutes", 1min},
    {"s sec secs second seconds", 1s},
    {"ms msec", 1ms},
    {"us", 1us},
    {"ns", 1ns},
}};

struct Term {
  double amount;
  std::string unit;
};

std::string_view take_while(std::string_view& text, std::string_view letters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(letters));
  text = trim(text.substr(taken.size()));
  return taken;
}

/// Takes a number and the unit after it off the front of `text`, which is in lower case.
std::optional<Term> take_term(std::string_view& text) {
  const auto amount = parse_number<double>(take_while(text, "0123456789."));
  if (!amount) return std::nullopt;
  return Term{*amount, std::string(take_while(text, "abcdefghijklmnopqrstuvwxyz%"))};
}

std::optional<Term> only_term(std::string_view text) {
  const std::string lowered = lowercase(trim(text));
  std::string_view rest = lowered;
  auto term = take_term(rest);
  return rest.empty() ? term : std::nullopt;
}

std::optional<double> size_of_unit(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  const std::size_t power = lowercase(kSizePrefixes).find(unit[0]);
  unit.remove_prefix(1);
  if (power == std::string::npos || !(unit.empty() || matches_any_of(unit, "b i ib")))
    return std::nullopt;
  return std::ldexp(1, static_cast<int>(10 * (power + 1)));
}

std::optional<Duration> length_of_unit(std::string_view unit) {
  for (const auto& [spellings, length] : kTimeUnits) {
    if (matches_any_of(unit, spellings)) return length;
  }
  return std::nullopt;
}

Failure refuse(std::string_view text, std::string_view reason, std::string_view hint) {
  return fail(ErrorCode::invalid_value, formatted("'{}' {}", text, reason), std::string(hint));
}

}  // namespace

Result<Bytes> parse_size(std::string_view text) {
  const auto term = only_term(text);
  const auto unit = term ? size_of_unit(term->unit) : std::nullopt;
  if (!term || !unit) return refuse(text, "is not a size", kSizeHint);
  const double size = term->amount * *unit;
  if (size >= kLargestSize) return refuse(text, "is too large", kSizeHint);
  if (size < 1) return refuse(text, "is less than one byte", kSizeHint);
  return Bytes{static_cast<std::uint64_t>(size)};
}

Result<Quota> parse_quota(std::string_view text) {
  const auto term = only_term(text);
  if (!term || term->unit != "%") return Quota{TRY(parse_size(text))};
  if (term->amount < 0.001 || term->amount > 100) {
    return refuse(text, "is not a share of memory", "write a percentage from 0.001% to 100%");
  }
  return Quota{Share{term->amount}};
}

Result<Duration> parse_duration(std::string_view text) {
  const std::string lowered = lowercase(trim(text));
  std::string_view rest = lowered;
  double nanoseconds = 0;
  for (bool first = true; first || !rest.empty(); first = false) {
    auto term = take_term(rest);
    if (term && term->unit.empty() && first && rest.empty()) term->unit += 's';
    const auto unit = term ? length_of_unit(term->unit) : std::nullopt;
    if (!term || !unit) return refuse(text, "is not a duration", kDurationHint);
    nanoseconds += term->amount * static_cast<double>(unit->count());
  }
  if (nanoseconds > static_cast<double>(kLongestDuration.count())) {
    return refuse(text, "is too long", kDurationHint);
  }
  if (nanoseconds < 1) return refuse(text, "is no time at all", kDurationHint);
  return Duration{std::llround(nanoseconds)};
}

Result<Count> parse_count(std::string_view text, std::uint32_t most) {
  const auto count = parse_number<std::uint32_t>(trim(text));
  if (count && *count >= 1 && *count <= most) return Count{*count};
  return refuse(text, formatted("is not a whole number from 1 to {}", most),
                "write one that is, or 'none'");
}

Result<Cpus> parse_cpus(std::string_view text) {
  // The kernel grants no less than 1 ms in every 100.
  constexpr double kFewest = 0.01;
  constexpr double kMost = 65536;
  const auto term = only_term(text);
  if (term && term->unit.empty() && term->amount >= kFewest && term->amount <= kMost) {
    return Cpus{term->amount};
  }
  return refuse(text, "is not a number of CPUs",
                "write one such as 2 or 0.5, from 0.01 up, or 'none'");
}

Bytes bytes_of(const Quota& quota, Bytes machine_memory) {
  if (const auto* size = std::get_if<Bytes>(&quota)) return *size;
  const double share = std::get<Share>(quota).percent / 100;
  return Bytes{static_cast<std::uint64_t>(static_cast<double>(machine_memory.count) * share)};
}

std::string to_text(Bytes size) {
  std::size_t power = 0;
  for (; size.count != 0 && size.count % 1024 == 0 && power < kSizePrefixes.size(); ++power) {
    size.count /= 1024;
  }
  return formatted("{}{}", size.count, power == 0 ? 'B' : kSizePrefixes[power - 1]);
}

std::string to_text(const Quota& quota) {
  if (const auto* size = std::get_if<Bytes>(&quota)) return to_text(*size);
  return formatted("{}%", std::get<Share>(quota).percent);
}

std::string to_text(Duration duration) {
  const TimeUnit& unit = *std::ranges::find_if(
      kTimeUnits, [&](const TimeUnit& candidate) { return duration % candidate.length == 0ns; });
  return formatted("{}{}", duration / unit.length, words_of(unit.spellings).front());
}

std::string to_text(Count count) { return std::to_string(count.value); }

std::string to_text(Cpus cpus) { return formatted("{}", cpus.value); }

std::string to_rounded_text(Bytes size) {
  auto amount = static_cast<double>(size.count);
  std::size_t power = 0;
  for (; amount >= 1024 && power < kSizePrefixes.size(); ++power) amount /= 1024;
  return formatted("{}{}", std::round(amount * 10) / 10,
                   power == 0 ? 'B' : kSizePrefixes[power - 1]);
}

}  // namespace sandtrap
