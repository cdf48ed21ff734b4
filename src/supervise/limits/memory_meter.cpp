#include "supervise/limits/memory_meter.hpp"

#include <ctime>
#include <map>

#include "sys/file.hpp"

namespace sandtrap {
namespace {

using namespace std::chrono_literals;

std::uint64_t size_after(std::string_view text, std::string_view label) {
  return number_after(text, label).value_or(0) * 1024;
}

/// Of shared memory, only this is not also in a file, a segment or a memfd that was counted.
std::uint64_t in_shared_anonymous(std::string_view mappings) {
  std::uint64_t total = 0;
  bool is_wanted = false;
  for (const std::string_view line : split(mappings, '\n')) {
    is_wanted = is_wanted || line.ends_with(" /dev/zero (deleted)") ||
                line.find(" [anon_shmem:") != std::string_view::npos;
    if (line.starts_with("Pss:") && std::exchange(is_wanted, false))
      total += size_after(line, "Pss:");
  }
  return total;
}

/// Until it executes, the child of a vfork shows all of its parent's pages as its own.
bool may_be_vfork_child(const ProcessSample& process) {
  constexpr std::uint64_t kFewFaults = 512;
  timespec uptime{};
  ::clock_gettime(CLOCK_BOOTTIME, &uptime);
  const Duration age =
      std::chrono::seconds(uptime.tv_sec) + Duration(uptime.tv_nsec) - process.started;
  return !process.has_executed && process.page_faults < kFewFaults && age < 500ms;
}

/// Once the first thread has ended, only the others show the process's memory.
std::string read_live(const ProcessTable& table, pid_t process, std::string_view file) {
  const auto shows_memory = [](const std::string& text) {
    return text.find("\nRss") != std::string::npos;
  };
  std::string text = table.read(process, file);
  if (shows_memory(text)) return text;
  for (const std::string& thread :
       sys::list_directory(table.proc(), formatted("{}/task", process)).value_or(Strings())) {
    text = table.read(process, formatted("task/{}/{}", thread, file));
    if (shows_memory(text)) break;
  }
  return text;
}

std::uint64_t in_segments(const Fd& segments) {
  if (!segments || ::lseek(segments.get(), 0, SEEK_SET) != 0) return 0;
  const std::string table = sys::read_up_to(segments.get(), 1U << 20U).value_or("");
  std::uint64_t total = 0;
  for (const std::string_view line : split(table, '\n')) {
    // A row ends in its resident and its swapped bytes.
    const auto columns = words_of(line);
    for (std::size_t i = std::max<std::size_t>(columns.size(), 2) - 2; i < columns.size(); ++i) {
      total += parse_number<std::uint64_t>(columns[i]).value_or(0);
    }
  }
  return total;
}

std::uint64_t in_memfds(const ProcessTable& table, std::span<const ProcessSample> processes) {
  std::map<ino_t, std::uint64_t> sizes;
  for (const ProcessSample& process : processes) {
    if (process.pid == table.root()) continue;
    const auto descriptors =
        sys::open_at(table.proc(), formatted("{}/fd", process.pid), O_PATH | O_DIRECTORY);
    if (!descriptors) continue;
    for (const std::string& name : sys::list_directory(descriptors->get()).value_or(Strings())) {
      sys::FileStatus status{};
      if (sys::read_link(descriptors->get(), name).value_or("").starts_with("/memfd:") &&
          ::fstatat(descriptors->get(), name.c_str(), &status, 0) == 0) {
        sizes[status.st_ino] = static_cast<std::uint64_t>(status.st_blocks) * S_BLKSIZE;
      }
    }
  }
  std::uint64_t total = 0;
  for (const auto& [inode, size] : sizes) total += size;
  return total;
}

}  // namespace

/// Splits each page among those that share it. The kernel walks their page tables for that.
MemoryMeter::Resident MemoryMeter::proportional(std::span<const ProcessSample> processes) {
  std::vector<pid_t> counted;
  Activity activity;
  for (const ProcessSample& process : processes) {
    if (may_be_vfork_child(process)) continue;
    counted.push_back(process.pid);
    activity.page_faults += process.page_faults;
    activity.pids += static_cast<std::uint64_t>(process.pid);
  }
  if (last_proportional_ && last_proportional_->first == activity)
    return last_proportional_->second;

  Resident total;
  for (const pid_t process : counted) {
    const std::string rollup = read_live(table_, process, "smaps_rollup");
    total.anonymous += size_after(rollup, "Pss_Anon:") + size_after(rollup, "SwapPss:");
    const std::uint64_t shared = size_after(rollup, "Pss_Shmem:");
    total.shared += shared;
    if (shared > 0)
      total.shared_anonymous += in_shared_anonymous(read_live(table_, process, "smaps"));
  }
  last_proportional_.emplace(activity, total);
  return total;
}

Bytes MemoryMeter::measure(std::span<const ProcessSample> processes, Bytes in_files) {
  const std::uint64_t stored =
      in_files.count + in_segments(segments_) + in_memfds(table_, processes);
  const auto at_least = [&](Resident resident) {
    return Bytes{resident.anonymous +
                 std::max(resident.shared, stored + resident.shared_anonymous)};
  };
  Bytes at_most{stored};
  Bytes certain{stored};
  for (const ProcessSample& process : processes) {
    const std::string status = read_live(table_, process.pid, "status");
    const Resident resident{size_after(status, "RssAnon:") + size_after(status, "VmSwap:"),
                            size_after(status, "RssShmem:")};
    at_most.count += resident.anonymous + resident.shared;
    certain = std::max(certain, at_least(resident));
  }
  if (at_most > limit_ && certain <= limit_) {
    Bytes shares = at_least(proportional(processes));
    // A fork or an exit between two readings shifts the shares, and a page may then count twice.
    if (shares > limit_) {
      last_proportional_.reset();
      shares = std::min(shares, at_least(proportional(table_.sample())));
    }
    certain = std::max(certain, shares);
  }
  peak_ = std::max(peak_, certain);
  return at_most > limit_ ? certain : at_most;
}

}  // namespace sandtrap
