#include "changes/times.hpp"

#include <map>
#include <set>

#include "changes/ignored_files.hpp"
#include "sys/file.hpp"
#include "sys/tree.hpp"

namespace sandtrap {
namespace {

/// From the time of a file in the sandbox to its time on the host.
using TimeMap = std::map<sys::FileTime, sys::FileTime>;

constexpr sys::FileTime kTimeStep = 1000;
constexpr const char* kTimesRecord = "times";

sys::FileTime time_of(const Change* change) { return sys::modified_at(*change->after); }

/// Of the host's files that stay, and that are not among the `ignored`.
sys::FileTime latest_edit_on_host(const ScannedLayer& scanned, IgnoredFiles* ignored) {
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
            (ignored != nullptr && ignored->top_of(entry.path, is_directory))) {
          return false;
        }
        if (!is_directory && !replaced.contains(entry.path))
          latest = std::max(latest, sys::modified_at(entry.status));
        return ::faccessat(entry.directory, entry.name.c_str(), R_OK | X_OK, AT_EACCESS) == 0;
      });
  return latest;
}

/// Just before the host's version of each source whose change is left out.
std::optional<sys::FileTime> time_before_sources_left_out(const Scan& scan, IgnoredFiles& ignored) {
  std::optional<sys::FileTime> oldest;
  for (const Change& change : scan.left_out) {
    if (!change.before || change.is_directory() || change.git_offset ||
        ignored.top_of(change.path, false)) {
      continue;
    }
    const sys::FileTime time = sys::modified_at(*change.before) - kTimeStep;
    oldest = std::min(time, oldest.value_or(time));
  }
  return oldest;
}

/// What git ignores was most likely built. It must be older than a source that the host has edited
/// since, and than one whose change the host does not get.
void leave_out_stale_output(std::vector<Change*>& files, const ScannedLayer& scanned,
                            const git::Surroundings& user, sys::FileTime began) {
  IgnoredFiles ignored(scanned.layer, user);
  const auto ceiling = time_before_sources_left_out(scanned.scan, ignored);
  std::optional<sys::FileTime> edited;
  std::erase_if(files, [&](Change* change) {
    if (change->git_offset || !ignored.top_of(change->path, false)) return false;
    if (ceiling) {
      change->after->st_mtim = sys::as_timespec(std::min(*ceiling, time_of(change)));
      return true;
    }
    if (!edited) edited = latest_edit_on_host(scanned, &ignored);
    return *edited >= began && time_of(change) < *edited;
  });
}

/// The record is the time of the last apply, and then the pairs of a TimeMap. It is void once the
/// host has written a file, which may have been built from what is about to be replaced.
TimeMap reserved_times(const ScannedLayer& scanned, int records) {
  const auto text = sys::read_if_present(records, scanned.layer.tree.record(kTimesRecord));
  if (!text || !*text) return {};
  std::vector<sys::FileTime> numbers;
  for (const std::string_view word : words_of(**text))
    numbers.push_back(parse_number<sys::FileTime>(word).value_or(0));
  TimeMap reserved;
  if (numbers.empty() || latest_edit_on_host(scanned, nullptr) > numbers.front()) return reserved;
  for (std::size_t at = 2; at < numbers.size(); at += 2) reserved[numbers[at - 1]] = numbers[at];
  return reserved;
}

void reserve_times(const ScannedLayer& scanned, int records, const TimeMap& times,
                   sys::FileTime now) {
  std::string text = std::to_string(now);
  for (const Change& change : scanned.scan.left_out) {
    if (change.writes_a_file())
      text += formatted(" {} {}", time_of(&change), times.at(time_of(&change)));
  }
  const std::string name = scanned.layer.tree.record(kTimesRecord);
  if (scanned.scan.left_out.empty()) {
    ::unlinkat(records, name.c_str(), 0);
  } else {
    // Applying may be the only way to free a full disk.
    std::ignore = sys::replace_file(records, name, text, sys::Durability::lazy);
  }
}

}  // namespace

void choose_times(ScannedLayer& scanned, const git::Surroundings& user, sys::FileTime began,
                  int records) {
  std::vector<Change*> files;
  for (Change& change : scanned.scan.changes) {
    // Git checks again the files that are no older than its index, so the index keeps its time.
    if (change.writes_a_file() && change.git_role() != git::Role::index) files.push_back(&change);
  }
  if (scanned.layer.tree.kind == Tree::Kind::workspace)
    leave_out_stale_output(files, scanned, user, began);

  // The rest are newer than anything that the host has built, and keep their order, also among the
  // files of an earlier or a later apply.
  TimeMap times;
  for (const Change* change : files) times[time_of(change)];
  for (const Change& change : scanned.scan.left_out) {
    if (change.writes_a_file()) times[time_of(&change)];
  }
  TimeMap reserved = reserved_times(scanned, records);
  const sys::FileTime now = sys::file_time_now();
  sys::FileTime next = now - kTimeStep * std::ssize(times);
  for (auto& [inside, on_host] : times) {
    // All that follows a file with a new time needs a new time too.
    if (!reserved.contains(inside)) reserved.clear();
    on_host = reserved.empty() ? next : reserved.at(inside);
    next += kTimeStep;
  }
  reserve_times(scanned, records, times, now);
  for (Change* change : files) change->after->st_mtim = sys::as_timespec(times.at(time_of(change)));
}

}  // namespace sandtrap
