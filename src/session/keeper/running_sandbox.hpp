#pragma once

#include <memory>
#include <optional>

#include "confine/renewal.hpp"
#include "supervise/sandbox.hpp"
#include "supervise/syscall_listener.hpp"

namespace sandtrap {

/// A session's sandbox, built and waiting for orders.
struct RunningSandbox {
  std::unique_ptr<Sandbox> sandbox;
  Renewal renewal;
  std::optional<SyscallListener> listener;

  static Result<RunningSandbox> start(const Plan& plan, const Cgroup* cgroup);
};

}  // namespace sandtrap
