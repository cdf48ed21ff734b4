#pragma once

#include <algorithm>
#include <deque>
#include <list>
#include <vector>

#include "base/ip_address.hpp"
#include "sys/fd.hpp"
#include "sys/ip_socket.hpp"
#include "sys/poller.hpp"

namespace sandtrap {

/// Connects to whichever of some addresses answers first. As in RFC 8305 the attempts start one
/// after another and overlap, so an address that swallows packets costs only a moment.
class Dialer {
 public:
  Dialer(const std::vector<IpAddress>& addresses, Port port)
      : port_(port), untried_(alternating_families(addresses)) {
    try_next();
  }

  void watch(sys::Poller& poller) {
    for (auto attempt = attempts_.begin(); attempt != attempts_.end(); ++attempt) {
      poller.when_writable(attempt->get(), [this, attempt] { conclude(attempt); });
    }
    if (!untried_.empty()) poller.at(next_attempt_, [this] { try_next(); });
  }

  [[nodiscard]] bool is_done() const {
    return connected_ || (attempts_.empty() && untried_.empty());
  }

  /// Empty if every attempt failed.
  Fd take_socket() { return std::move(connected_); }

 private:
  static constexpr Duration kHeadStart = std::chrono::milliseconds(250);

  static std::deque<IpAddress> alternating_families(const std::vector<IpAddress>& addresses) {
    std::vector<IpAddress> v4;
    std::vector<IpAddress> v6;
    for (const IpAddress& address : addresses) (address.is_v4() ? v4 : v6).push_back(address);
    std::deque<IpAddress> ordered;
    for (std::size_t i = 0; i < std::max(v4.size(), v6.size()); ++i) {
      if (i < v4.size()) ordered.push_back(v4[i]);
      if (i < v6.size()) ordered.push_back(v6[i]);
    }
    return ordered;
  }

  void try_next() {
    next_attempt_ = Clock::now() + kHeadStart;
    while (!connected_ && !untried_.empty()) {
      auto socket = sys::start_connecting({untried_.front(), port_});
      untried_.pop_front();
      if (!socket) continue;
      attempts_.push_back(std::move(*socket));
      return;
    }
  }

  void conclude(std::list<Fd>::iterator attempt) {
    if (!connected_ && sys::is_connected(attempt->get())) connected_ = std::move(*attempt);
    attempts_.erase(attempt);
    try_next();
  }

  Port port_;
  std::deque<IpAddress> untried_;
  std::list<Fd> attempts_;
  Instant next_attempt_;
  Fd connected_;
};

}  // namespace sandtrap
