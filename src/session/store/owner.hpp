// The process for whose lifetime a temporary session is made.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include "base/result.hpp"
#include "base/value.hpp"

namespace sandtrap {

/// A pid is not enough: pids are reused, and differ between namespaces and machines.
struct SessionOwner {
  pid_t pid = 0;
  std::int64_t started = 0;  ///< In clock ticks since the machine booted.
  std::string machine;
  std::string boot_id;
  std::string namespaces;  ///< The pid and time namespaces in which those numbers hold.

  /// Fails unless the process is running.
  static Result<SessionOwner> of(pid_t pid);

  /// False if this process cannot tell, as from another pid namespace.
  [[nodiscard]] bool has_gone() const;

  [[nodiscard]] Value document() const;
  static std::optional<SessionOwner> parse(const Value& document);
};

}  // namespace sandtrap
