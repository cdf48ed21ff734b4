#include "policy/path_patterns.hpp"

namespace sandtrap {

PathPatterns::PathPatterns(const Strings& patterns, const HostPath& base) {
  for (const std::string& text : patterns) {
    const bool is_exception = text.starts_with('!');
    if (is_exception) add(text, true, base);
    // The first release had neither exceptions nor `**`, so its profiles and sessions may mean a
    // name that begins with '!'. That name stays hidden.
    if (!is_exception || text.find("**") == std::string::npos) add(text, false, base);
  }
}

void PathPatterns::add(const std::string& text, bool is_exception, const HostPath& base) {
  const std::string_view written = std::string_view(text).substr(is_exception ? 1 : 0);
  Pattern pattern{text, {}, is_exception, !written.starts_with('/')};
  const HostPath whole = base / written;
  // A star in the name of the base is no wildcard.
  HostPath shared = pattern.is_relative ? base : HostPath();
  while (!shared.contains(whole)) shared = shared.parent();
  for (const std::string_view name : split(whole.str(), '/')) {
    if (name.empty()) continue;
    Kind kind = name == "**" ? Kind::any_depth : Kind::wildcard;
    if (name.find('*') == std::string_view::npos || std::ssize(pattern.parts) < shared.depth())
      kind = Kind::literal;
    pattern.parts.push_back({std::string(name), kind});
  }
  // As in git, dir/** is what the directory holds, and not the directory.
  if (!pattern.parts.empty() && pattern.parts.back().kind == Kind::any_depth)
    pattern.parts.push_back({"*", Kind::wildcard});
  patterns_.push_back(std::move(pattern));
}

const PathPatterns::Part* PathPatterns::part_at(Position position) const {
  const std::vector<Part>& parts = patterns_[position.pattern].parts;
  return position.part < parts.size() ? &parts[position.part] : nullptr;
}

void PathPatterns::enter(Progress& progress, Position position) const {
  const Part* part = part_at(position);
  const bool is_search = part != nullptr && part->kind == Kind::any_depth;
  // With several `**` in a pattern, the ways to one position would multiply.
  if (is_search && std::ranges::count(progress, position) > 0) return;
  progress.push_back(position);
  if (is_search) enter(progress, {position.pattern, position.part + 1});
}

PathPatterns::Progress PathPatterns::at(std::string_view absolute_path) const {
  Progress progress;
  for (std::size_t pattern = 0; pattern < patterns_.size(); ++pattern)
    enter(progress, {pattern, 0});
  for (const std::string_view name : split(absolute_path, '/')) {
    if (!name.empty()) progress = after(progress, name, true);
  }
  std::erase_if(progress, [&](Position position) {
    const Pattern& pattern = patterns_[position.pattern];
    return is_complete(position) && (pattern.has(Kind::wildcard) || pattern.has(Kind::any_depth));
  });
  return progress;
}

PathPatterns::Progress PathPatterns::after(const Progress& progress, std::string_view name,
                                           bool is_searched) const {
  Progress next;
  for (const Position position : progress) {
    const Part* part = part_at(position);
    if (part == nullptr) continue;
    if (part->kind == Kind::any_depth) {
      if (is_searched || patterns_[position.pattern].is_exception) enter(next, position);
    } else if (part->kind == Kind::literal ? part->text == name
                                           : matches_wildcard(part->text, name)) {
      enter(next, {position.pattern, position.part + 1});
    }
  }
  return next;
}

bool PathPatterns::is_complete(Position position) const { return part_at(position) == nullptr; }

bool PathPatterns::selects(const Progress& progress) const {
  std::optional<std::size_t> last;
  for (const Position position : progress) {
    if (is_complete(position)) last = std::max(last.value_or(0), position.pattern);
  }
  return last && !patterns_[*last].is_exception;
}

bool PathPatterns::can_select(const Progress& progress) const {
  return std::ranges::any_of(
      progress, [&](Position position) { return !patterns_[position.pattern].is_exception; });
}

bool PathPatterns::waits_for(const Progress& progress, Kind kind) const {
  return std::ranges::any_of(progress, [&](Position position) {
    const Part* part = part_at(position);
    return part != nullptr && part->kind == kind && !patterns_[position.pattern].is_exception;
  });
}

bool PathPatterns::searches(const Progress& progress) const {
  return waits_for(progress, Kind::any_depth);
}

bool PathPatterns::needs_listing(const Progress& progress) const {
  return searches(progress) || waits_for(progress, Kind::wildcard);
}

Strings PathPatterns::spelt_names(const Progress& progress) const {
  Strings names;
  for (const Position position : progress) {
    const Pattern& pattern = patterns_[position.pattern];
    const Part* part = part_at(position);
    if (part == nullptr || part->kind != Kind::literal || pattern.is_exception) continue;
    // Right after `**` the directory is listed anyway.
    if (position.part > 0 && pattern.parts[position.part - 1].kind == Kind::any_depth) continue;
    if (std::ranges::count(names, part->text) == 0) names.push_back(part->text);
  }
  return names;
}

PathPatterns::Progress PathPatterns::without_relative_searches(Progress progress) const {
  std::erase_if(progress, [&](Position position) {
    const Pattern& pattern = patterns_[position.pattern];
    return pattern.is_relative && pattern.has(Kind::any_depth) && !pattern.is_exception;
  });
  return progress;
}

const std::string& PathPatterns::text_of(Position position) const {
  return patterns_[position.pattern].text;
}

}  // namespace sandtrap
