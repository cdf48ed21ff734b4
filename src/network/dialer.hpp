#pragma once

#include <deque>
#include <list>
#include <vector>

#include "base/ip_address.hpp"
#include "sys/fd.hpp"
#include "sys/poller.hpp"

namespace sandtrap {

/// Connects to whichever of some addresses answers first. As in RFC 8305 the attempts start one
/// after another and overlap, so an address that swallows packets costs only a moment.
class Dialer {
 public:
  Dialer(const std::vector<IpAddress>& addresses, Port port);

  void watch(sys::Poller& poller);

  [[nodiscard]] bool is_done() const {
    return connected_ || (attempts_.empty() && untried_.empty());
  }

  /// Empty if every attempt failed.
  Fd take_socket() { return std::move(connected_); }

 private:
  void try_next();
  void conclude(std::list<Fd>::iterator attempt);

  Port port_;
  std::deque<IpAddress> untried_;
  std::list<Fd> attempts_;
  Instant next_attempt_;
  Fd connected_;
};

}  // namespace sandtrap
