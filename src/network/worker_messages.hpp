// What a process of the broker tells its owner. The owner answers the sandbox in the same terms.
#pragma once

#include <optional>
#include <variant>

#include "network/allowlist.hpp"
#include "sys/channel.hpp"

namespace sandtrap {

/// It is confined, and serves from now on.
struct WorkerReady {};

using WorkerMessage = std::variant<WorkerReady, NetworkRefusal, Error>;

Result<> send(const sys::Channel& owner, const WorkerMessage& message);

/// Nothing means that the worker is gone.
Result<std::optional<WorkerMessage>> receive_from_worker(const sys::Channel& worker);

}  // namespace sandtrap
