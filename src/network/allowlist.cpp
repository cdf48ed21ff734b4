#include "network/allowlist.hpp"

#include <algorithm>

namespace sandtrap {

std::string to_text(const Destination& destination) {
  return formatted("{}:{}", destination.name, destination.port);
}

bool allows_name(const NetworkRules& rules, const HostName& name) {
  return std::ranges::any_of(rules.allow, [&](const HostRule& rule) { return rule.covers(name); });
}

std::optional<Scope> reach_of(const NetworkRules& rules, const Destination& destination) {
  std::optional<Scope> reach;
  for (const HostRule& rule : rules.allow) {
    if (!rule.covers(destination.name) || !rule.covers(destination.port)) continue;
    if (rule.kind == HostRule::Kind::exact) return Scope::private_network;
    reach = Scope::internet;
  }
  return reach;
}

std::vector<IpAddress> mapped_addresses(const NetworkRules& rules, const HostName& name) {
  std::vector<IpAddress> addresses;
  for (const HostMapping& mapping : rules.hosts) {
    if (mapping.name == name) addresses.push_back(mapping.address);
  }
  return addresses;
}

NetworkRefusal refusal_of(const HostName& name) {
  return {name.str(), "--allow-host " + name.str()};
}

NetworkRefusal refusal_of(const Destination& destination) {
  const bool needs_port = std::ranges::count(kWebPorts, destination.port) == 0;
  return {to_text(destination),
          "--allow-host " + (needs_port ? to_text(destination) : destination.name.str())};
}

Vetted vet_addresses(const Destination& destination, Scope reach,
                     const std::vector<IpAddress>& addresses,
                     const std::function<bool(const IpAddress&)>& is_this_machine) {
  Vetted vetted;
  for (const IpAddress& address : addresses) {
    const Scope scope = is_this_machine(address) ? Scope::restricted : scope_of(address);
    if (scope <= reach) {
      vetted.addresses.push_back(address);
    } else if (scope == Scope::private_network) {
      vetted.refusal = refusal_of(destination);
    } else if (!vetted.refusal) {
      vetted.refusal = {to_text(destination),
                        "--add-host " + to_text(HostMapping{destination.name, address})};
    }
  }
  return vetted;
}

}  // namespace sandtrap
