// What the network broker lets through.
#pragma once

#include <optional>
#include <vector>

#include "plan/proxy.hpp"
#include "policy/policy.hpp"

namespace sandtrap {

/// Where the sandbox finds the broker's name server. The addresses that stand for names follow it.
constexpr Endpoint kNameServer{IpAddress::v4(0x7f400001), 53};

struct BrokerPlan {
  NetworkRules rules;
  std::optional<ProxyPlan> proxy;
  std::vector<Endpoint> resolvers;  ///< If empty, those of the host's resolv.conf.
  SANDTRAP_FIELDS(rules, proxy, resolvers)

  /// Every port that some rule allows, once.
  [[nodiscard]] std::vector<Port> allowed_ports() const;
};

/// Nothing where no broker is needed.
Result<std::optional<BrokerPlan>> plan_broker(const Policy& policy, const Environment& environment);

}  // namespace sandtrap
