// The broker's processes. Each accepts clients from one network and lives in the other.
#pragma once

#include <vector>

#include "network/listeners.hpp"
#include "sys/process.hpp"

namespace sandtrap {

/// The owner's hold on one. It sends WorkerMessages, and takes any packet as the word to wind down.
struct Worker {
  sys::Child process;
  sys::Channel channel;
};

/// Serves --allow-host and --host-port from the host's network.
Result<Worker> start_outbound_worker(const BrokerPlan& plan, Fd name_server,
                                     std::vector<Fd> listeners);

/// Serves --publish from the sandbox's `network`. It is outside the sandbox's pid namespace.
Result<Worker> start_inbound_worker(const BrokerPlan& plan, Fd network, std::vector<Fd> listeners);

}  // namespace sandtrap
