// What the rules say about a name, and how to tell the user when they say no.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "network/address_rules.hpp"
#include "policy/network_rules.hpp"

namespace sandtrap {

struct NetworkRefusal {
  static constexpr std::string_view kTag = "refusal";
  std::string target;  ///< A name, with the port where that is known.
  std::string hint;    ///< The flag that would allow it, or why none does.
  SANDTRAP_FIELDS(target, hint)

  bool operator==(const NetworkRefusal&) const = default;
};

using OnRefusal = std::function<void(const NetworkRefusal&)>;

/// Of a connection, seen from the sandbox.
enum class Direction : std::uint8_t { outbound, inbound };

struct Destination {
  HostName name;
  Port port;
};

std::string to_text(const Destination& destination);

/// Whether any port of `name` is allowed.
bool allows_name(const NetworkRules& rules, const HostName& name);

/// How far the answers of DNS may lead. Nothing if the destination is not allowed.
std::optional<Scope> reach_of(const NetworkRules& rules, const Destination& destination);

/// Where --add-host leads.
std::vector<IpAddress> mapped_addresses(const NetworkRules& rules, const HostName& name);

NetworkRefusal refusal_of(const HostName& name);
NetworkRefusal refusal_of(const Destination& destination);

struct Vetted {
  std::vector<IpAddress> addresses;
  std::optional<NetworkRefusal> refusal;  ///< If any was left out.
};

/// Keeps those of a name's `addresses` that are within `reach`.
Vetted vet_addresses(const Destination& destination, Scope reach,
                     const std::vector<IpAddress>& addresses,
                     const std::function<bool(const IpAddress&)>& is_this_machine);

}  // namespace sandtrap
