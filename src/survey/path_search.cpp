#include "survey/path_search.hpp"

#include <dirent.h>

#include <climits>

#include "git/host_files.hpp"
#include "git/repository.hpp"
#include "sys/file.hpp"

namespace sandtrap {
namespace {

/// `**` follows no link.
bool may_be_directory(const HostPath& directory, const sys::DirectoryEntry& entry) {
  if (entry.type != DT_UNKNOWN) return entry.type == DT_DIR;
  const auto status = sys::status_at(AT_FDCWD, (directory / entry.name).str());
  return !status || S_ISDIR(status->st_mode);
}

class PathSearch {
 public:
  using Progress = PathPatterns::Progress;

  PathSearch(const PathPatterns& patterns, SearchStarts starts, SkippedDirectories skipped)
      : patterns_(patterns), starts_(std::move(starts)), skipped_(std::move(skipped)) {}

  Result<PathMatches> run() && {
    while (!starts_.empty()) TRY(visit(HostPath(starts_.begin()->first), {}));
    return std::move(matches_);
  }

 private:
  Result<> visit(const HostPath& path, Progress progress) {
    // A start that lies on the way joins this walk.
    while (const auto start = starts_.extract(path))
      progress.insert(progress.end(), start.mapped().begin(), start.mapped().end());

    if (patterns_.selects(progress)) TRY(add(path, progress, false));
    Strings spelt = patterns_.spelt_names(progress);
    if (patterns_.needs_listing(progress)) TRY(visit_entries(path, progress, spelt));
    for (const std::string& name : spelt) {
      const HostPath entry = path / name;
      const auto status = sys::status_at(AT_FDCWD, entry.str());
      if (status || !sys::means_absent(status.error()))
        TRY(visit(entry, patterns_.after(progress, name, false)));
    }
    return {};
  }

  /// Takes the names that it visits out of `spelt`.
  Result<> visit_entries(const HostPath& directory, const Progress& progress, Strings& spelt) {
    // Any deeper, an entry could not be masked by its own path.
    if (directory.str().size() + 1 + NAME_MAX >= PATH_MAX) return add(directory, progress, true);
    const auto entries = sys::list_entries(AT_FDCWD, directory.str());
    if (!entries) {
      const bool is_absent =
          sys::means_absent(entries.error()) || entries.error().errno_value == ELOOP;
      return is_absent ? Result<>() : add(directory, progress, true);
    }
    const bool searches = patterns_.searches(progress);
    for (const sys::DirectoryEntry& entry : *entries) {
      const std::string& name = entry.name;
      Progress next = patterns_.after(progress, name, false);
      if (searches && may_be_directory(directory, entry) && !patterns_.selects(next) &&
          !skipped_.contain(directory / name)) {
        next = patterns_.after(progress, name, true);
      }
      if (!patterns_.can_select(next)) continue;
      std::erase(spelt, name);
      TRY(visit(directory / name, std::move(next)));
    }
    return {};
  }

  Result<> add(const HostPath& path, const Progress& progress, bool stands_in) {
    const std::size_t before = matches_.paths.size();
    TRY(add_unless_missing(matches_.paths, path));
    if (matches_.paths.size() == before) return {};
    for (const PathPatterns::Position position : progress) {
      if (stands_in || patterns_.is_complete(position))
        matches_.patterns.insert(patterns_.text_of(position));
    }
    return {};
  }

  const PathPatterns& patterns_;
  SearchStarts starts_;
  SkippedDirectories skipped_;
  PathMatches matches_;
};

}  // namespace

bool SkippedDirectories::contain(const HostPath& directory) {
  if (directory.name() == ".git") return true;
  if (!workspace_ || directory == *workspace_ || !workspace_->contains(directory)) return false;
  const std::string path = directory.relative_to(*workspace_);
  if (is_home_ && path.starts_with('.')) return true;
  if (!rules_) {
    const auto repository = git::repository_of(*workspace_);
    rules_.emplace(git::files_in(*workspace_),
                   repository ? git::text_of(repository->common_directory / "info/exclude") : "",
                   false);
  }
  // A pattern that spells an ignored directory gets past it, and then searches all that it holds.
  return rules_->ignored_top(path, true) == path;
}

Result<PathMatches> find_matches(const PathPatterns& patterns, SearchStarts starts,
                                 SkippedDirectories skipped) {
  return PathSearch(patterns, std::move(starts), std::move(skipped)).run();
}

Result<> add_unless_missing(std::vector<Resolved>& found, const HostPath& path) {
  auto resolved = sys::resolve(path);
  if (!resolved)
    return resolved.error().errno_value == ELOOP ? Result<>() : Failure(resolved.error());
  if (resolved->kind != Resolved::Kind::missing) found.push_back(std::move(*resolved));
  return {};
}

Result<std::vector<Resolved>> find_dot_entries(const HostPath& home) {
  std::vector<Resolved> entries;
  for (const std::string& name : TRY(sys::list_directory(AT_FDCWD, home.str()))) {
    if (name.starts_with('.')) TRY(add_unless_missing(entries, home / name));
  }
  std::erase_if(entries, [&](const Resolved& entry) {
    return entry.path == home || !home.contains(entry.path);
  });
  return entries;
}

}  // namespace sandtrap
