// How a process ended.
#pragma once

#include <sys/resource.h>

#include "base/units.hpp"

namespace sandtrap {

/// As env(1) and timeout(1) have them.
namespace exit_status {
constexpr int kRefusal = 1;  ///< Of the verbs that run no command.
constexpr int kTimeout = 124;
constexpr int kOwnFailure = 125;
constexpr int kNotExecutable = 126;
constexpr int kNotFound = 127;
constexpr int kSignalBase = 128;
}  // namespace exit_status

struct Usage {
  Duration wall{};
  Duration cpu{};
  Bytes peak_memory;
};

inline Usage usage_of(const rusage& accounted) {
  const auto duration_of = [](timeval time) {
    return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
  };
  return {{},
          duration_of(accounted.ru_utime) + duration_of(accounted.ru_stime),
          Bytes{static_cast<std::uint64_t>(accounted.ru_maxrss) * 1024}};
}

}  // namespace sandtrap
