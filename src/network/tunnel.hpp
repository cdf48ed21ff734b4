// Asking an HTTP proxy for a tunnel: RFC 9110, section 9.3.6.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "network/allowlist.hpp"
#include "sys/fd.hpp"
#include "sys/poller.hpp"

namespace sandtrap {

/// `credentials` are as in a URL, and may be empty.
std::string tunnel_request(const Destination& destination, std::string_view credentials);

struct ProxyReply {
  int status;        ///< Zero if it is not HTTP.
  std::size_t size;  ///< What follows comes from the server.
};

/// Nothing until its head is whole.
std::optional<ProxyReply> parse_proxy_reply(std::string_view bytes);

class Tunnel {
 public:
  Tunnel(Fd proxy, std::string_view request);

  void watch(sys::Poller& poller);

  /// Nothing until the proxy has answered. Zero if it hung up or made no sense.
  [[nodiscard]] std::optional<int> status() const { return status_; }
  Fd take_socket() { return std::move(socket_); }

 private:
  std::optional<int> read_some();

  Fd socket_;
  std::string reply_;
  std::optional<int> status_;
};

}  // namespace sandtrap
