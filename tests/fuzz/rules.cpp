// Network rules and addresses, the hosts file, and the variables that give the broker its route.
#include <arpa/inet.h>

#include "harness.hpp"
#include "network/resolver.hpp"
#include "plan/broker_plan.hpp"
#include "targets.hpp"

namespace sandtrap::fuzz {
namespace {

void try_names(std::string_view text) {
  insist_reads_back(parse_host_rule, text);
  insist_reads_back(parse_host_mapping, text);
  insist_reads_back(parse_published_port, text);
  insist_reads_back(parse_address, text);

  const auto name = HostName::parse(text);
  if (!name) return;
  // A name that a resolver takes for an address would get past the rules on addresses.
  in_addr address{};
  insist(::inet_aton(name->str().c_str(), &address) == 0 && !parse_address(name->str()));
  insist(HostName::parse(name->str()) == name);
  insist(is_localhost(*name) || must(parse_host_rule(text)).covers(*name));
}

void try_hosts_file(std::string_view text) {
  const HostName name = HostName::parse("db.test").value();
  const auto addresses = addresses_in_hosts_file(text, name);
  insist(addresses.empty() || has_part(lowercase(text), name.str()));
  const std::string commented = '#' + join(split(text, '\n'), "\n#");
  insist(addresses_in_hosts_file(commented, name).empty());
}

void try_route(std::string_view url, std::string_view bypass, std::string_view resolvers) {
  const Strings variables{formatted("HTTPS_PROXY={}", url), formatted("NO_PROXY={}", bypass),
                          formatted("SANDTRAP_DNS={}", resolvers)};
  Policy policy;
  policy.network_rules.allow.push_back(must(parse_host_rule("*")));
  const auto plan = plan_broker(policy, environment_of(variables));
  if (!plan) return;
  for (const Endpoint& resolver : plan->value().resolvers) insist(resolver.port != 0);

  const auto& proxy = plan->value().proxy;
  // A proxy that cannot be used must never become a direct connection.
  insist(proxy.has_value() != trim(url.substr(0, url.find('\0'))).empty());
  if (!proxy) return;
  insist(proxy->port != 0 && (HostName::parse(proxy->host) || parse_address(proxy->host)));
  insist(!proxy->is_bypassed_for(HostName::parse("a.mock.test").value(), 443) ||
         has_part(bypass, "*") || has_part(lowercase(bypass), "test"));
}

}  // namespace

void try_rules(std::string_view bytes) {
  const auto [first, bypass, resolvers] = sections_of<3>(bytes);
  try_names(first);
  try_hosts_file(first);
  try_route(first, bypass, resolvers);
}

}  // namespace sandtrap::fuzz
