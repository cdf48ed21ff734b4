#include "network/listeners.hpp"

#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cstring>

#include "sys/ip_socket.hpp"

namespace sandtrap {
namespace {

constexpr std::string_view kMoreFollow = "more";
constexpr std::string_view kLastBatch = "last";

/// On both loopback addresses, because clients differ in which one "localhost" means.
Result<> listen_on_loopback(std::vector<Fd>& listeners, Port port, bool v4_is_covered = false) {
  if (!v4_is_covered) listeners.push_back(TRY(sys::listen_tcp({kLoopbackV4, port})));
  auto v6 = sys::listen_tcp({kLoopbackV6, port});
  const int reason = v6 ? 0 : v6.error().errno_value;
  const bool has_ipv6 = reason != EAFNOSUPPORT && reason != EADDRNOTAVAIL;
  if (has_ipv6) listeners.push_back(TRY(std::move(v6)));
  return {};
}

/// With no address but 127.0.0.1, glibc takes IPv4 for unconfigured and fails the look-ups that
/// pass AI_ADDRCONFIG.
Result<> add_loopback_address(int socket, const IpAddress& address) {
  const sockaddr_in wanted{AF_INET, 0, {htonl(address.word())}, {}};
  ifreq alias{};
  std::memcpy(alias.ifr_name, "lo:1", sizeof "lo:1");
  std::memcpy(&alias.ifr_addr, &wanted, sizeof wanted);
  TRY(checked(::ioctl(socket, SIOCSIFADDR, &alias), "give the loopback a second address"));
  return {};
}

Result<std::vector<Fd>> open_sandbox_sockets(const BrokerPlan& plan) {
  std::vector<Fd> sockets;
  if (!plan.rules.allow.empty()) {
    sockets.push_back(TRY(sys::bind_udp(kNameServer)));
    TRY(add_loopback_address(sockets.back().get(), kNameServer.address));
  }
  const std::vector<Port> allowed = plan.allowed_ports();
  for (const Port port : allowed) sockets.push_back(TRY(sys::listen_tcp({IpAddress::v4(0), port})));
  for (const Port port : plan.rules.host_ports) {
    TRY(listen_on_loopback(sockets, port, std::ranges::count(allowed, port) > 0));
  }
  return sockets;
}

}  // namespace

Result<std::vector<Fd>> listen_on_host(const BrokerPlan& plan) {
  std::vector<Fd> listeners;
  for (const auto& [on_host, inside] : plan.rules.publish) {
    if (auto listening = listen_on_loopback(listeners, on_host); !listening) {
      listening.error().hint =
          formatted("choose another port on the host, with --publish HOSTPORT:{}", inside);
      return Failure(listening.error());
    }
  }
  return listeners;
}

Result<> listen_in_sandbox(const BrokerPlan& plan, int network, const sys::Channel& link) {
  const std::vector<Fd> sockets = TRY(open_sandbox_sockets(plan));
  std::vector<int> batch{network};
  for (const Fd& socket : sockets) {
    if (batch.size() == sys::Channel::kMostDescriptors) {
      TRY(link.send(kMoreFollow, std::exchange(batch, {})));
    }
    batch.push_back(socket.get());
  }
  return link.send(kLastBatch, batch);
}

Result<SandboxSockets> receive_sockets(const BrokerPlan& plan, const sys::Channel& link) {
  SandboxSockets sockets;
  const auto place = [&](Fd fd) {
    if (!sockets.network) {
      sockets.network = std::move(fd);
    } else if (!sockets.name_server && !plan.rules.allow.empty()) {
      sockets.name_server = std::move(fd);
    } else {
      sockets.listeners.push_back(std::move(fd));
    }
  };
  while (auto packet = TRY(link.receive())) {
    for (Fd& fd : packet->descriptors) place(std::move(fd));
    if (packet->bytes == kLastBatch) return sockets;
  }
  return fail_with_errno(ESRCH, "reach the sandbox");
}

}  // namespace sandtrap
