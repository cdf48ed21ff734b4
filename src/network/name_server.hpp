#pragma once

#include <arpa/nameser.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "network/allowlist.hpp"
#include "network/dns_message.hpp"
#include "network/name_table.hpp"
#include "sys/fd.hpp"
#include "sys/poller.hpp"

namespace sandtrap {

/// The sandbox's DNS server. It answers from the rules alone and passes no query on.
class NameServer {
 public:
  NameServer(Fd socket, const NetworkRules& rules, OnRefusal refuse)
      : socket_(std::move(socket)), rules_(rules), refuse_(std::move(refuse)) {}

  void watch(sys::Poller& poller) {
    if (!socket_) return;
    poller.when_readable(socket_.get(), [this] {
      // Bounded, so that a flood of queries cannot starve the connections.
      constexpr int kMostAtOnce = 256;
      int served = 0;
      while (served < kMostAtOnce && serve_one()) ++served;
    });
  }

  [[nodiscard]] const NameTable& names() const { return names_; }

 private:
  bool serve_one() {
    // The longest question fits, and what follows it is not read.
    std::array<char, NS_PACKETSZ> packet;
    sockaddr_in client{};
    auto* address = reinterpret_cast<sockaddr*>(&client);
    socklen_t address_size = sizeof client;
    const ssize_t size =
        ::recvfrom(socket_.get(), packet.data(), packet.size(), 0, address, &address_size);
    if (size < 0) return false;
    if (const auto reply = reply_to({packet.data(), static_cast<std::size_t>(size)})) {
      ::sendto(socket_.get(), reply->data(), reply->size(), 0, address, address_size);
    }
    return true;
  }

  std::optional<std::string> reply_to(std::string_view packet) {
    const auto query = parse_dns_query(packet);
    if (!query) return std::nullopt;
    if (query->name && allows_name(rules_, *query->name)) {
      return dns_answer(*query, names_.address_for(*query->name));
    }
    // No flag would make a reverse or service look-up succeed, or one of localhost.
    if (query->name && query->wants != DnsQuery::Wants::other && !is_localhost(*query->name))
      refuse_(refusal_of(*query->name));
    return dns_no_such_name(*query);
  }

  Fd socket_;
  const NetworkRules& rules_;
  OnRefusal refuse_;
  NameTable names_;
};

}  // namespace sandtrap
