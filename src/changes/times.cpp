#include "changes/times.hpp"

#include <set>

#include "changes/ignored_files.hpp"
#include "sys/tree.hpp"

namespace sandtrap {
namespace {

sys::FileTime time_of(const Change* change) { return sys::modified_at(*change->after); }

/// Of the host's files that stay, and that git does not ignore.
sys::FileTime latest_edit_on_host(const ScannedLayer& scanned, IgnoredFiles& ignored) {
  std::set<std::string_view> replaced;
  for (const Change& change : scanned.scan.changes) {
    if (change.before) replaced.insert(change.path);
  }
  sys::FileTime latest = 0;
  // What cannot be read cannot be built from either.
  std::ignore =
      sys::walk_tree(scanned.layer.host.get(), [&](const sys::WalkEntry& entry) -> Result<bool> {
        const bool is_directory = S_ISDIR(entry.status.st_mode);
        if (git::is_dot_git(entry.name) || scanned.layer.exclusions.is_ignored(entry.path) ||
            ignored.top_of(entry.path, is_directory)) {
          return false;
        }
        if (!is_directory && !replaced.contains(entry.path))
          latest = std::max(latest, sys::modified_at(entry.status));
        return ::faccessat(entry.directory, entry.name.c_str(), R_OK | X_OK, AT_EACCESS) == 0;
      });
  return latest;
}

/// What git ignores was most likely built. If the host has edited a source since, it must stay
/// older than that source.
void leave_out_stale_output(std::vector<Change*>& files, const ScannedLayer& scanned,
                            const git::Surroundings& user, sys::FileTime began) {
  IgnoredFiles ignored(scanned.layer, user);
  std::optional<sys::FileTime> edited;
  std::erase_if(files, [&](const Change* change) {
    if (change->git_offset || !ignored.top_of(change->path, false)) return false;
    if (!edited) edited = latest_edit_on_host(scanned, ignored);
    return *edited >= began && time_of(change) < *edited;
  });
}

}  // namespace

void choose_times(ScannedLayer& scanned, const git::Surroundings& user, sys::FileTime began) {
  std::vector<Change*> files;
  for (Change& change : scanned.scan.changes) {
    // Git checks again the files that are no older than its index, so the index keeps its time.
    if (change.writes_a_file() && change.git_role() != git::Role::index) files.push_back(&change);
  }
  if (scanned.layer.tree.kind == Tree::Kind::workspace)
    leave_out_stale_output(files, scanned, user, began);

  // The rest are newer than anything that the host has built, and keep their order.
  constexpr sys::FileTime kStep = 1000;
  std::ranges::sort(files, std::greater(), time_of);
  sys::FileTime time = sys::file_time_now();
  std::optional<sys::FileTime> last;
  for (Change* change : files) {
    if (std::exchange(last, time_of(change)) != time_of(change)) time -= kStep;
    change->after->st_mtim = sys::as_timespec(time);
  }
}

}  // namespace sandtrap
