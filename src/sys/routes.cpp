#include "sys/routes.hpp"

#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstddef>

namespace sandtrap::sys {
namespace {

struct Question {
  nlmsghdr header;
  rtmsg route;
  rtattr attribute;
  std::array<std::uint8_t, 16> address;
};

/// The start of one. The kernel drops what does not fit.
struct Answer {
  nlmsghdr header;
  union {
    rtmsg route;
    int negated_errno;
  };
};

Question question_about(const IpAddress& address) {
  const std::uint8_t size = address.is_v4() ? 4 : 16;
  Question question{};
  question.header.nlmsg_len = static_cast<std::uint32_t>(offsetof(Question, address) + size);
  question.header.nlmsg_type = RTM_GETROUTE;
  question.header.nlmsg_flags = NLM_F_REQUEST;
  question.route.rtm_family = address.is_v4() ? AF_INET : AF_INET6;
  question.route.rtm_dst_len = static_cast<std::uint8_t>(size * 8);
  question.attribute = {static_cast<std::uint16_t>(RTA_LENGTH(size)), RTA_DST};
  std::copy(address.bytes.end() - size, address.bytes.end(), question.address.begin());
  return question;
}

}  // namespace

Result<Routes> Routes::open() {
  return Routes(TRY(checked_fd(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE),
                               "open the routing table")));
}

Result<bool> Routes::leads_to_this_machine(const IpAddress& address) const {
  const Question question = question_about(address);
  TRY(checked(::send(socket_.get(), &question, question.header.nlmsg_len, 0), "ask for a route"));
  Answer answer{};
  TRY(checked(::recv(socket_.get(), &answer, sizeof answer, MSG_DONTWAIT), "read a route"));
  if (answer.header.nlmsg_type == RTM_NEWROUTE) return answer.route.rtm_type != RTN_UNICAST;
  const int reason = -answer.negated_errno;
  if (reason == ENETUNREACH || reason == EHOSTUNREACH || reason == EOPNOTSUPP) return false;
  return fail_with_errno(reason, "find a route");
}

}  // namespace sandtrap::sys
