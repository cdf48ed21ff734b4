#pragma once

#include <map>
#include <span>
#include <utility>

#include "supervise/limits/process_table.hpp"

namespace sandtrap {

/// The CPU time of a tree of processes, from samples. It never overestimates.
class CpuMeter {
 public:
  Duration measure(std::span<const ProcessSample> processes);

 private:
  using ProcessId = std::pair<pid_t, Duration>;  ///< With the time at which it started.

  std::map<ProcessId, Duration> last_seen_;
  Duration of_the_departed_{};
};

/// How long `left` lasts at the least, with every processor busy.
Duration time_to_use(Duration left);

}  // namespace sandtrap
