#include "sys/routes.hpp"

#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstddef>

namespace sandtrap::sys {
namespace {

struct RouteRequest {
  nlmsghdr header;
  rtmsg route;
  rtattr attribute;
  std::array<std::uint8_t, 16> address;
};

/// The start of a reply. The kernel drops what does not fit.
struct RouteReply {
  nlmsghdr header;
  union {
    rtmsg route;
    int negated_errno;
  };
};

RouteRequest route_request_for(const IpAddress& address) {
  const std::uint8_t size = address.is_v4() ? 4 : 16;
  RouteRequest request{};
  request.header.nlmsg_len = static_cast<std::uint32_t>(offsetof(RouteRequest, address) + size);
  request.header.nlmsg_type = RTM_GETROUTE;
  request.header.nlmsg_flags = NLM_F_REQUEST;
  request.route.rtm_family = address.is_v4() ? AF_INET : AF_INET6;
  request.route.rtm_dst_len = static_cast<std::uint8_t>(size * 8);
  request.attribute = {static_cast<std::uint16_t>(RTA_LENGTH(size)), RTA_DST};
  std::copy(address.bytes.end() - size, address.bytes.end(), request.address.begin());
  return request;
}

}  // namespace

Result<Routes> Routes::open() {
  return Routes(TRY(checked_fd(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE),
                               "open the routing table")));
}

Result<bool> Routes::leads_to_this_machine(const IpAddress& address) const {
  const RouteRequest request = route_request_for(address);
  TRY(checked(::send(socket_.get(), &request, request.header.nlmsg_len, 0), "ask for a route"));
  RouteReply reply{};
  TRY(checked(::recv(socket_.get(), &reply, sizeof reply, MSG_DONTWAIT), "read a route"));
  if (reply.header.nlmsg_type == RTM_NEWROUTE) return reply.route.rtm_type != RTN_UNICAST;
  const int reason = -reply.negated_errno;
  if (reason == ENETUNREACH || reason == EHOSTUNREACH || reason == EOPNOTSUPP) return false;
  return fail_with_errno(reason, "find a route");
}

}  // namespace sandtrap::sys
