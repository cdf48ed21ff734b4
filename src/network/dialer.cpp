#include "network/dialer.hpp"

#include <algorithm>

#include "sys/ip_socket.hpp"

namespace sandtrap {
namespace {

constexpr Duration kHeadStart = std::chrono::milliseconds(250);

std::deque<IpAddress> alternating_families(const std::vector<IpAddress>& addresses) {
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

}  // namespace

Dialer::Dialer(const std::vector<IpAddress>& addresses, Port port)
    : port_(port), untried_(alternating_families(addresses)) {
  try_next();
}

void Dialer::watch(sys::Poller& poller) {
  for (auto attempt = attempts_.begin(); attempt != attempts_.end(); ++attempt) {
    poller.when_writable(attempt->get(), [this, attempt] { conclude(attempt); });
  }
  if (!untried_.empty()) poller.at(next_attempt_, [this] { try_next(); });
}

void Dialer::try_next() {
  next_attempt_ = Clock::now() + kHeadStart;
  while (!connected_ && !untried_.empty()) {
    auto socket = sys::start_connecting({untried_.front(), port_});
    untried_.pop_front();
    if (!socket) continue;
    attempts_.push_back(std::move(*socket));
    return;
  }
}

void Dialer::conclude(std::list<Fd>::iterator attempt) {
  if (!connected_ && sys::is_connected(attempt->get())) connected_ = std::move(*attempt);
  attempts_.erase(attempt);
  try_next();
}

}  // namespace sandtrap
