// As much of RFC 1035 as a server needs that gives one address for one name.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "policy/network_rules.hpp"

namespace sandtrap {

struct DnsQuery {
  enum class Wants : std::uint8_t { ipv4, ipv6, other };

  std::uint16_t id;
  bool recursion_desired;
  std::string_view question;     ///< As it was sent: some clients check its letter case.
  std::optional<HostName> name;  ///< Nothing if no host can have the name.
  Wants wants;
};

/// Nothing unless it is a standard query with one question.
std::optional<DnsQuery> parse_dns_query(std::string_view packet);

std::string dns_no_such_name(const DnsQuery& query);

/// The name exists. The reply holds its IPv4 `address` if that is what was asked for.
std::string dns_answer(const DnsQuery& query, const IpAddress& address);

}  // namespace sandtrap
