#pragma once

#include <functional>
#include <list>
#include <optional>
#include <vector>

#include "network/connection.hpp"

namespace sandtrap {

/// Accepts clients and puts them through.
class ConnectionTable {
 public:
  /// Further clients wait in the listeners' queues.
  static constexpr std::size_t kMostConnections = 1024;

  /// Decides by the address that a client connected to. Without a route, the client is reset.
  using Router = std::function<std::optional<Route>(const Endpoint& dialled)>;

  ConnectionTable(Direction direction, std::vector<Fd> listeners, Router router, OnRefusal refuse);

  /// Acts on what the last turn of the loop brought. It must come before `watch`.
  void advance();
  void watch(sys::Poller& poller);

  /// The sandbox has ended. From here on only what it has already written matters.
  void wind_down();
  [[nodiscard]] bool is_finished() const { return listeners_.empty() && connections_.empty(); }

 private:
  void accept_waiting(int listener);

  Direction direction_;
  std::vector<Fd> listeners_;
  Router router_;
  OnRefusal refuse_;
  std::size_t capacity_;
  std::list<Connection> connections_;
  Instant accept_after_;
};

}  // namespace sandtrap
