// The caller's own HTTP proxy, from HTTPS_PROXY and NO_PROXY.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"
#include "policy/network_rules.hpp"
#include "survey/caller.hpp"

namespace sandtrap {

struct ProxyPlan {
  std::string host;  ///< A name or an address.
  Port port = 0;
  /// "USER:PASSWORD" as in the URL. It views the environment block, so that init, which is a copy
  /// of the supervisor, loses it in wiping that.
  std::string_view credentials;
  Strings bypass;  ///< The entries of NO_PROXY.
  SANDTRAP_FIELDS(host, port, bypass)

  [[nodiscard]] bool is_bypassed_for(const HostName& name, Port wanted) const;
};

/// Nothing if the caller has no proxy. One that cannot be used is an error, not a cue to go direct.
Result<std::optional<ProxyPlan>> plan_proxy(const Environment& environment);

}  // namespace sandtrap
