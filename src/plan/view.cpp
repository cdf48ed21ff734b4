#include "plan/view.hpp"

namespace sandtrap {
namespace {

const SandboxPath& dest_of(const View::Entry& entry) { return entry.step.dest; }

}  // namespace

void View::add(Step step, Role role) {
  // Beneath a host directory, a link is the host's to provide.
  if (step.source() != nullptr) {
    std::erase_if(entries_, [&](const Entry& entry) {
      return entry.step.is<step::Symlink>() && step.dest.contains(entry.step.dest);
    });
  }
  const auto place = std::ranges::lower_bound(entries_, step.dest, {}, dest_of);
  if (place != entries_.end() && place->step.dest == step.dest) {
    *place = {std::move(step), role};
  } else {
    entries_.insert(place, {std::move(step), role});
  }
}

void View::add_unless_covered(Step step) {
  const Entry* above = entry_at(step.dest);
  if (above != nullptr && !above->step.is<step::Scratch>()) return;
  const bool occupied = std::ranges::any_of(
      entries_, [&](const Entry& entry) { return step.dest.contains(entry.step.dest); });
  if (!occupied) add(std::move(step), Role::system);
}

void View::add_links(const std::vector<Link>& links) {
  for (const Link& link : links) {
    add_unless_covered({same_path_inside(link.at), step::Symlink{link.target}});
  }
}

void View::clear_system_below(const SandboxPath& path) {
  std::erase_if(entries_, [&](const Entry& entry) {
    return entry.role == Role::system && path.contains(entry.step.dest);
  });
}

const View::Entry* View::entry_at(const SandboxPath& path) const {
  for (auto at = std::ranges::upper_bound(entries_, path, {}, dest_of); at != entries_.begin();) {
    if ((--at)->step.dest.contains(path)) return &*at;
  }
  return nullptr;
}

bool View::shows(const HostPath& path) const {
  const Entry* entry = entry_at(same_path_inside(path));
  const HostPath* source = entry == nullptr ? nullptr : entry->step.source();
  return source != nullptr && source->str() == entry->step.dest.str();
}

SandboxPath View::follow_links(SandboxPath path) const {
  // The host's links were resolved without meeting a loop; the bound is for a host that changed.
  for (std::size_t hops = 0; hops < entries_.size(); ++hops) {
    const Entry* entry = entry_at(path);
    const auto* link = entry == nullptr ? nullptr : std::get_if<step::Symlink>(&entry->step.action);
    if (link == nullptr) break;
    path = entry->step.dest.parent() / link->target / path.relative_to(entry->step.dest);
  }
  return path;
}

std::vector<Step> View::steps() && {
  std::vector<Step> steps;
  steps.reserve(entries_.size());
  for (Entry& entry : entries_) steps.push_back(std::move(entry.step));
  return steps;
}

}  // namespace sandtrap
