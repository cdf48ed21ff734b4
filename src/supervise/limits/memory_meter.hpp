// The memory of a sandbox that has no cgroup. Kernel memory, such as socket buffers, stays unseen.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "supervise/limits/process_table.hpp"

namespace sandtrap {

class MemoryMeter {
 public:
  /// `segments` is the sandbox's /proc/sysvipc/shm, if it has one.
  MemoryMeter(const ProcessTable& table, Fd segments, Bytes limit)
      : table_(table), segments_(std::move(segments)), limit_(limit) {}

  /// Above the limit only if the sandbox certainly is. `in_files` is what its tmpfs holds.
  Bytes measure(std::span<const ProcessSample> processes, Bytes in_files);

  /// Of the measurements that counted no page twice.
  [[nodiscard]] Bytes peak() const { return peak_; }

 private:
  struct Resident {
    std::uint64_t anonymous = 0;
    std::uint64_t shared = 0;  ///< Mapped from tmpfs files, segments and shared anonymous memory.
    std::uint64_t shared_anonymous = 0;  ///< As far as it is known.
  };

  /// Nothing that it describes has grown while it stays the same.
  struct Activity {
    std::uint64_t page_faults = 0;
    std::uint64_t pids = 0;
    bool operator==(const Activity&) const = default;
  };

  Resident proportional(std::span<const ProcessSample> processes);

  const ProcessTable& table_;
  Fd segments_;
  Bytes limit_;
  Bytes peak_;
  std::optional<std::pair<Activity, Resident>> last_proportional_;
};

}  // namespace sandtrap
