#pragma once

#include <memory>
#include <optional>

#include "confine/renewal.hpp"
#include "launch/sandbox.hpp"
#include "launch/syscall_listener.hpp"

namespace sandtrap {

/// A session's sandbox, built and waiting for orders.
struct Residence {
  std::unique_ptr<Sandbox> sandbox;
  Renewal renewal;
  std::optional<SyscallListener> listener;

  static Result<Residence> start(const Plan& plan, const Cgroup* cgroup);
};

}  // namespace sandtrap
