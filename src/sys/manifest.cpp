#include "sys/manifest.hpp"

#include <array>
#include <ctime>

#include "base/digest.hpp"

namespace sandtrap::sys {
namespace {

constexpr std::string_view kMagic = "sandtrap-manifest-1";
constexpr FileTime kNanosecondsPerSecond = 1'000'000'000;

FileTime in_nanoseconds(const timespec& time) {
  // Unsigned, so that an absurd date wraps around and does no worse.
  return static_cast<FileTime>(static_cast<std::uint64_t>(time.tv_sec) * kNanosecondsPerSecond +
                               static_cast<std::uint64_t>(time.tv_nsec));
}

/// Takes `kCount` numbers, each followed by a space, off the front of `record`.
template <std::size_t kCount>
std::optional<std::array<std::int64_t, kCount>> take_numbers(std::string_view& record) {
  std::array<std::int64_t, kCount> numbers{};
  for (std::int64_t& number : numbers) {
    const std::size_t end = record.find(' ');
    const auto parsed = parse_number<std::int64_t>(record.substr(0, end));
    if (!parsed || end == std::string_view::npos) return std::nullopt;
    number = *parsed;
    record.remove_prefix(end + 1);
  }
  return numbers;
}

}  // namespace

FileTime file_time_now() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  return in_nanoseconds(now);
}

FileTime changed_at(const FileStatus& status) { return in_nanoseconds(status.st_ctim); }

FileTime modified_at(const FileStatus& status) { return in_nanoseconds(status.st_mtim); }

timespec as_timespec(FileTime time) {
  return {.tv_sec = time / kNanosecondsPerSecond, .tv_nsec = time % kNanosecondsPerSecond};
}

std::optional<FileTime> born_at(int fd) {
  struct statx about {};
  if (::statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &about) != 0 ||
      (about.stx_mask & STATX_BTIME) == 0) {
    return std::nullopt;
  }
  return in_nanoseconds({.tv_sec = about.stx_btime.tv_sec, .tv_nsec = about.stx_btime.tv_nsec});
}

Stamp Stamp::of(const std::optional<FileStatus>& status) {
  if (!status) return {};
  return {status->st_mode, status->st_size, in_nanoseconds(status->st_mtim),
          status->st_nlink > 1 ? 0 : changed_at(*status)};
}

bool Stamp::matches(const std::optional<FileStatus>& status) const {
  const Stamp now = of(status);
  if (is_directory() && now.is_directory()) return true;
  return mode == now.mode && size == now.size && modified == now.modified &&
         (changed == now.changed || changed == 0 || now.changed == 0);
}

const Manifest::Entry* Manifest::find(std::string_view path) const {
  const auto found = entries.find(path);
  return found == entries.end() ? nullptr : &found->second;
}

Strings Manifest::names_under(const std::string& prefix) const {
  Strings names;
  auto at = entries.lower_bound(prefix);
  while (at != entries.end() && at->first.starts_with(prefix)) {
    const std::size_t slash = at->first.find('/', prefix.size());
    if (slash == std::string::npos) {
      names.push_back((at++)->first.substr(prefix.size()));
    } else {
      at = entries.lower_bound(at->first.substr(0, slash) + char{'/' + 1});
    }
  }
  return names;
}

void Manifest::erase_tree(const std::string& path) {
  entries.erase(entries.lower_bound(path + '/'), entries.lower_bound(path + char{'/' + 1}));
  entries.erase(path);
}

std::string Manifest::serialised() const {
  std::string bytes = formatted("{} {} {}{}", static_cast<int>(form), since, kMagic, '\0');
  for (const auto& [path, entry] : entries) {
    const auto& [mode, size, modified, changed] = entry.host;
    bytes += formatted("{} {} {} {} {:d} {:d} {} {}{}", mode, size, modified, changed,
                       entry.is_stale, entry.is_complete, entry.agreed, path, '\0');
  }
  return bytes;
}

Result<Manifest> Manifest::parse(std::string_view bytes) {
  const auto damaged = [] { return fail(ErrorCode::io_error, "the manifest is damaged"); };
  if (!bytes.ends_with('\0')) return damaged();
  auto records = split(bytes.substr(0, bytes.size() - 1), '\0');
  const auto header = take_numbers<2>(records.front());
  if (!header || records.front() != kMagic || (*header)[0] < 0 ||
      (*header)[0] > static_cast<int>(Form::copy)) {
    return damaged();
  }
  Manifest manifest{static_cast<Form>((*header)[0]), (*header)[1], {}};
  for (std::string_view record : std::span(records).subspan(1)) {
    const auto numbers = take_numbers<7>(record);
    // A scan looks each path up on the host, where ".." would lead it out of the workspace.
    if (!numbers || !is_plain_relative_path(record)) return damaged();
    const auto [mode, size, modified, changed, stale, complete, agreed] = *numbers;
    manifest.entries.emplace_hint(manifest.entries.end(), record,
                                  Entry{{static_cast<mode_t>(mode), size, modified, changed},
                                        stale != 0,
                                        complete != 0,
                                        agreed});
  }
  return manifest;
}

std::string Manifest::serialised_checksums(std::string_view serialised) const {
  std::string text = std::to_string(checksum(serialised));
  for (const auto& [path, entry] : entries) (text += ' ') += std::to_string(entry.checksum);
  return text;
}

bool Manifest::take_checksums(std::string_view checksums, std::string_view serialised) {
  const auto numbers = split(checksums, ' ');
  if (numbers.size() != entries.size() + 1 ||
      parse_number<std::uint64_t>(numbers.front()) != checksum(serialised)) {
    return false;
  }
  auto number = numbers.begin();
  for (auto& [path, entry] : entries)
    entry.checksum = parse_number<std::uint64_t>(*++number).value_or(0);
  return true;
}

}  // namespace sandtrap::sys
