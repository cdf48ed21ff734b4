#include "policy/requirement.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace sandtrap {
namespace {

constexpr std::string_view kAlphanumeric = "abcdefghijklmnopqrstuvwxyz0123456789";

bool is_alphanumeric_or(std::string_view text, std::string_view punctuation) {
  return std::ranges::all_of(lowercase(text), [&](char letter) {
    return kAlphanumeric.find(letter) != std::string_view::npos ||
           punctuation.find(letter) != std::string_view::npos;
  });
}

/// As in PEP 503.
std::optional<std::string> normalised_name(std::string_view text) {
  const std::string name = lowercase(trim(text));
  const auto is_extension = [&](std::string_view end) { return name.ends_with(end); };
  constexpr auto kArchives = std::to_array<std::string_view>(
      {".whl", ".zip", ".gz", ".tgz", ".tar", ".bz2", ".xz", ".txt"});
  if (name.empty() || !is_alphanumeric_or(name, "-_.") ||
      !is_alphanumeric_or(std::string{name.front(), name.back()}, "") ||
      std::ranges::any_of(kArchives, is_extension)) {
    return std::nullopt;
  }
  std::string plain;
  for (const char letter : name) {
    const bool is_separator = kAlphanumeric.find(letter) == std::string_view::npos;
    if (!is_separator || !plain.ends_with('-')) plain += is_separator ? '-' : letter;
  }
  return plain;
}

std::optional<std::string> normalised_bound(std::string_view text) {
  constexpr auto kOperators =
      std::to_array<std::string_view>({"===", "==", "~=", "!=", "<=", ">=", "<", ">"});
  text = trim(text);
  const auto* found = std::ranges::find_if(
      kOperators, [&](std::string_view each) { return text.starts_with(each); });
  if (found == kOperators.end()) return std::nullopt;
  const std::string_view version = trim(text.substr(found->size()));
  if (version.empty() || !is_alphanumeric_or(version, "-_.*+!")) return std::nullopt;
  return formatted("{}{}", *found, version);
}

std::optional<std::string> normalised_list(
    std::string_view text, std::optional<std::string> (*normalise)(std::string_view)) {
  Strings items;
  for (const std::string_view piece : split(text, ',')) {
    auto item = normalise(piece);
    if (!item) return std::nullopt;
    items.push_back(std::move(*item));
  }
  std::ranges::sort(items);
  return join(items, ",");
}

/// Takes the part before the first of `ends` off `text`.
std::string_view take_until(std::string_view& text, std::string_view ends) {
  const std::string_view part = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(part.size());
  return trim(part);
}

std::optional<std::string> normalised_requirement(std::string_view rest) {
  auto whole = normalised_name(take_until(rest, "[(<>=!~;"));
  if (!whole) return std::nullopt;
  if (rest.starts_with('[')) {
    const auto extras = normalised_list(take_until(rest, "]").substr(1), normalised_name);
    if (!extras || rest.empty()) return std::nullopt;
    rest.remove_prefix(1);
    *whole += formatted("[{}]", *extras);
  }
  if (std::string_view versions = take_until(rest, ";"); !versions.empty()) {
    if (versions.starts_with('(') && versions.ends_with(')'))
      versions = versions.substr(1, versions.size() - 2);
    const auto bounds = normalised_list(versions, normalised_bound);
    if (!bounds) return std::nullopt;
    *whole += *bounds;
  }
  if (rest.empty()) return whole;
  const std::string_view marker = trim(rest.substr(1));
  if (marker.empty() || !is_alphanumeric_or(marker, " _.-'\"<>=!~()*") ||
      marker.find("--") != std::string_view::npos)
    return std::nullopt;
  return formatted("{}; {}", *whole, marker);
}

}  // namespace

Result<std::string> normalise_requirement(std::string_view text) {
  if (auto requirement = normalised_requirement(text)) return std::move(*requirement);
  return fail(ErrorCode::invalid_value, formatted("'{}' is not a package's name and version", text),
              "write it like 'pandas>=2' or 'httpx[http2]==0.27.*'; URLs, paths and installer "
              "options are not taken");
}

}  // namespace sandtrap
