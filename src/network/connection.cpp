#include "network/connection.hpp"

#include <sys/socket.h>

#include "sys/ip_socket.hpp"

namespace sandtrap {

bool Connection::advance(const OnRefusal& refuse) {
  if (auto* route = std::get_if<Route>(&state_)) {
    auto socket = route->call.advance(refuse);
    if (!socket) return true;
    if (!*socket) return reset();
    server_ = std::move(*socket);
    state_ = Flows{{client_.get(), server_.get(), std::move(route->filter)},
                   {server_.get(), client_.get()}};
  }
  using enum Flow::State;
  const auto& [request, response] = std::get<Flows>(state_);
  if (request.state() == interrupted || response.state() == interrupted) return reset();
  if (request.is_open() || response.is_open()) return true;
  if (request.state() == sink_gone || response.state() == sink_gone) return reset();
  return false;
}

void Connection::watch(sys::Poller& poller, const OnRefusal& refuse) {
  if (auto* route = std::get_if<Route>(&state_)) {
    route->call.watch(poller);
    return;
  }
  auto& [request, response] = std::get<Flows>(state_);
  request.watch(poller, refuse);
  response.watch(poller, refuse);
  // Nothing reads from an end that has closed its side, so nothing else would see it vanish.
  if (!request.is_open()) response.watch_sink(poller);
  if (!response.is_open()) request.watch_sink(poller);
}

bool Connection::is_delivering(Direction direction) const {
  const bool outbound = direction == Direction::outbound;
  if (const auto* flows = std::get_if<Flows>(&state_)) {
    return (outbound ? flows->request : flows->response).is_open();
  }
  char byte = 0;
  return outbound && ::recv(client_.get(), &byte, 1, MSG_PEEK) > 0;
}

bool Connection::reset() {
  sys::reset_connection(std::move(client_));
  sys::reset_connection(std::move(server_));
  return false;
}

}  // namespace sandtrap
