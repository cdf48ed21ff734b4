#include "supervise/limits/cpu_meter.hpp"

#include <algorithm>
#include <thread>

namespace sandtrap {

Duration CpuMeter::measure(std::span<const ProcessSample> processes) {
  Duration of_the_living{};
  Duration reaped{};
  std::map<ProcessId, Duration> seen;
  for (const ProcessSample& process : processes) {
    of_the_living += process.own_cpu;
    reaped += process.reaped_cpu;
    seen[{process.pid, process.started}] = process.own_cpu;
  }
  for (const auto& [process, cpu] : last_seen_) {
    if (!seen.contains(process)) of_the_departed_ += cpu;
  }
  last_seen_ = std::move(seen);
  // The kernel forgets the children of a process that ignores SIGCHLD, and samples miss the
  // short-lived. Each count covers the other's gap.
  return of_the_living + std::max(reaped, of_the_departed_);
}

Duration time_to_use(Duration left) {
  constexpr Duration kOneTick = std::chrono::milliseconds(10);
  return std::max(kOneTick, left / std::max(1U, std::thread::hardware_concurrency()));
}

}  // namespace sandtrap
