// Short texts: sizes, durations and counts, paths, and the encodings of arbitrary bytes.
#include "base/units.hpp"

#include "base/encoding.hpp"
#include "base/path.hpp"
#include "harness.hpp"
#include "targets.hpp"

namespace sandtrap::fuzz {
namespace {

void try_amounts(std::string_view text) {
  constexpr std::uint32_t kMost = 10'000;
  constexpr Bytes kMachine{1ULL << 40U};
  const auto parse_weight = [](std::string_view count) { return parse_count(count, kMost); };
  insist_reads_back(parse_size, text);
  insist_reads_back(parse_quota, text);
  insist_reads_back(parse_duration, text);
  insist_reads_back(parse_cpus, text);
  insist_reads_back(parse_weight, text);

  // The kernel would take a zero for no limit.
  if (const auto quota = parse_quota(text)) insist(bytes_of(*quota, kMachine).count > 0);
  if (const auto count = parse_weight(text)) insist(count->value > 0 && count->value <= kMost);
  if (const auto duration = parse_duration(text))
    insist(*duration > Duration::zero() && *duration < Instant::max() - Clock::now());
}

void try_path(std::string_view text) {
  const HostPath path(text);
  insist(HostPath(path.str()) == path && path.parent().contains(path));
  insist(path.is_root() ||
         (!has_part(path.str() + '/', "//") && !has_part(path.str() + '/', "/./") &&
          !has_part(path.str() + '/', "/../")));
}

void try_encodings(std::string_view bytes) {
  const std::string encoded = percent_encoded(bytes);
  insist(is_utf8(encoded) && percent_decoded(encoded) == bytes);
  insist(percent_decoded(bytes).size() <= bytes.size());

  const std::string shown = printable(bytes);
  const auto is_control = [](unsigned char byte) { return byte < 0x20 || byte == 0x7F; };
  insist(is_utf8(shown) && std::ranges::none_of(shown, is_control) && printable(shown) == shown);

  const std::string_view text = encoded;
  insist(is_utf8(without_partial_end(text.substr(0, text.size() / 2))));
  insist(is_utf8(without_partial_start(text.substr(text.size() / 2))));
}

}  // namespace

void try_units(std::string_view bytes) {
  try_amounts(bytes);
  try_path(bytes);
  try_encodings(bytes);
}

}  // namespace sandtrap::fuzz
