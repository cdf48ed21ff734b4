#include "changes/exclusions.hpp"

namespace sandtrap {

Exclusions::Exclusions(Strings ignore, const Strings& hide, Strings covered,
                       const SandboxPath& root)
    : ignored_names_(std::move(ignore)),
      covered_(std::move(covered)),
      root_(root.str()),
      hide_(hide, root_),
      at_root_(hide_.at(root.str())),
      skipped_(root_) {
  std::ranges::sort(covered_);
  std::ranges::copy(hide_.at("/workspace"), std::back_inserter(at_root_));
}

bool Exclusions::is_ignored(std::string_view path) const {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return std::ranges::any_of(
      ignored_names_, [&](const std::string& pattern) { return matches_wildcard(pattern, name); });
}

bool Exclusions::is_hidden(std::string_view path) const {
  if (std::binary_search(covered_.begin(), covered_.end(), path)) return true;
  if (at_root_.empty()) return false;
  const auto names = split(path, '/');
  PathPatterns::Progress progress = at_root_;
  HostPath directory = root_;
  for (const std::string_view name : std::span(names).first(names.size() - 1)) {
    directory = directory / name;
    progress =
        hide_.after(progress, name, hide_.searches(progress) && !skipped_.contain(directory));
  }
  return hide_.selects(hide_.after(progress, names.back(), false));
}

bool Exclusions::leads_to_mount(std::string_view path) const {
  const std::string prefix = std::string(path) + '/';
  const auto first = std::ranges::lower_bound(covered_, prefix);
  return first != covered_.end() && first->starts_with(prefix);
}

}  // namespace sandtrap
