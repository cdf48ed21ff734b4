#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "network/flow.hpp"
#include "network/outgoing_connection.hpp"

namespace sandtrap {

/// Seen from the sandbox.
enum class Direction : std::uint8_t { outbound, inbound };

/// Where a client is put through to, and what it may say there.
struct Route {
  OutgoingConnection call;
  std::optional<NameFilter> filter = std::nullopt;
};

/// One client, from its arrival until both directions have ended.
class Connection {
 public:
  Connection(Fd client, Route route) : client_(std::move(client)), state_(std::move(route)) {}

  /// False once it is over. Whatever went wrong reaches both ends as a reset.
  bool advance(const OnRefusal& refuse);

  void watch(sys::Poller& poller, const OnRefusal& refuse);

  /// Whether something that the sandbox wrote has yet to be passed on.
  [[nodiscard]] bool is_delivering(Direction direction) const;

 private:
  struct Flows {
    Flow request;
    Flow response;
  };

  bool reset();

  Fd client_;
  Fd server_;
  std::variant<Route, Flows> state_;
};

}  // namespace sandtrap
