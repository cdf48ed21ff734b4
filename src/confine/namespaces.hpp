#pragma once

#include <pthread.h>

#include <cstdint>
#include <optional>

#include "sys/fd.hpp"

namespace sandtrap {

/// The namespaces that init is born in. It enters the network and cgroup ones itself.
std::uint64_t namespaces_of_init();

Result<> set_host_name();
Result<> enter_cgroup_namespace();

/// A network namespace is the slowest to make, so a thread makes it while init mounts.
class PendingNetwork {
 public:
  PendingNetwork();
  PendingNetwork(const PendingNetwork&) = delete;
  PendingNetwork& operator=(const PendingNetwork&) = delete;
  PendingNetwork(PendingNetwork&&) = delete;
  PendingNetwork& operator=(PendingNetwork&&) = delete;
  ~PendingNetwork() { join(); }

  /// Moves the caller into the new namespace, whose only interface is a loopback that is up.
  Result<> enter();

 private:
  void join();

  std::optional<pthread_t> thread_;
  std::optional<Result<Fd>> made_;
};

}  // namespace sandtrap
