#include "changes/exclusions.hpp"

namespace sandtrap {
namespace {

/// What is left of the absolute `pattern` beneath `root`, if it can match anything there.
std::optional<std::string> beneath(const SandboxPath& root, const SandboxPath& pattern) {
  const auto root_names = split(root.str(), '/');
  const auto names = split(pattern.str(), '/');
  if (names.size() <= root_names.size() ||
      !std::equal(root_names.begin(), root_names.end(), names.begin(),
                  [](auto name, auto wildcard) { return matches_wildcard(wildcard, name); })) {
    return std::nullopt;
  }
  return join(std::span(names).subspan(root_names.size()), "/");
}

}  // namespace

Exclusions::Exclusions(Strings ignore, const Strings& hide, Strings covered,
                       const SandboxPath& root)
    : ignored_names_(std::move(ignore)), covered_(std::move(covered)) {
  std::ranges::sort(covered_);
  for (const std::string& pattern : hide) {
    for (const SandboxPath& spelling : {root, SandboxPath("/workspace")}) {
      if (auto rest = beneath(spelling, root / pattern)) hidden_patterns_.push_back(*rest);
    }
  }
}

bool Exclusions::is_ignored(std::string_view path) const {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return std::ranges::any_of(
      ignored_names_, [&](const std::string& pattern) { return matches_wildcard(pattern, name); });
}

bool Exclusions::is_hidden(std::string_view path) const {
  return std::binary_search(covered_.begin(), covered_.end(), path) ||
         std::ranges::any_of(hidden_patterns_, [&](const std::string& pattern) {
           return std::ranges::equal(split(pattern, '/'), split(path, '/'), matches_wildcard);
         });
}

bool Exclusions::leads_to_mount(std::string_view path) const {
  const std::string prefix = std::string(path) + '/';
  const auto first = std::ranges::lower_bound(covered_, prefix);
  return first != covered_.end() && first->starts_with(prefix);
}

}  // namespace sandtrap
