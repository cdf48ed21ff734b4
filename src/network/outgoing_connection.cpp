#include "network/outgoing_connection.hpp"

namespace sandtrap {
namespace {

using namespace std::chrono_literals;

constexpr Duration kConnectTimeout = 30s;
// Behind a proxy, DNS often has no answer for outside names and may never say so.
constexpr Duration kDnsTimeoutBehindProxy = 1s;
// Some resolvers drop the queries for one family.
constexpr Duration kWaitForOtherFamily = 250ms;

}  // namespace

OutgoingConnection::OutgoingConnection(Port port)
    : deadline_(Clock::now() + kConnectTimeout), stage_(Dialer({kLoopbackV4, kLoopbackV6}, port)) {}

OutgoingConnection::OutgoingConnection(Uplink& uplink, const Destination& destination, Scope reach)
    : uplink_(&uplink),
      destination_(destination),
      reach_(reach),
      deadline_(Clock::now() + kConnectTimeout),
      stage_(first_stage()) {}

OutgoingConnection::Stage OutgoingConnection::first_stage() {
  const auto& [name, port] = *destination_;
  const BrokerPlan& plan = uplink_->plan;
  if (const auto mapped = mapped_addresses(plan.rules, name); !mapped.empty()) {
    return Dialer(mapped, port);
  }
  if (!plan.proxy || plan.proxy->is_bypassed_for(name, port)) {
    return Resolving{uplink_->resolver->look_up(name)};
  }
  proxy_ = &*plan.proxy;
  if (reach_ != Scope::internet) return find_proxy();
  // The proxy chooses the address, but a wildcard must not lead to what is known to be private.
  return Resolving{uplink_->resolver->look_up(name), Clock::now() + kDnsTimeoutBehindProxy};
}

OutgoingConnection::Stage OutgoingConnection::after_resolving(const Lookup& lookup,
                                                              const OnRefusal& refuse) {
  const auto [addresses, refusal] =
      vet_addresses(*destination_, reach_, lookup.addresses, [&](const IpAddress& address) {
        return uplink_->routes.leads_to_this_machine(address).value_or(true);
      });
  if (refusal && (addresses.empty() || proxy_ != nullptr)) {
    refuse(*refusal);
    return Failed{};
  }
  if (proxy_ != nullptr) return find_proxy();
  return Dialer(addresses, destination_->port);
}

OutgoingConnection::Stage OutgoingConnection::find_proxy() const {
  if (const auto address = parse_address(proxy_->host)) return Dialer({*address}, proxy_->port);
  const auto name = HostName::parse(proxy_->host);
  return name ? Stage(FindingProxy{uplink_->resolver->look_up(*name)}) : Failed{};
}

Fd OutgoingConnection::leave_tunnel(Tunnel& tunnel, int status, const OnRefusal& refuse) const {
  if (status / 100 == 2) return tunnel.take_socket();
  refuse({to_text(*destination_), status > 0
                                      ? formatted("the proxy in HTTPS_PROXY answered {}", status)
                                      : "the proxy in HTTPS_PROXY gave no answer"});
  return {};
}

void OutgoingConnection::advance_lookups(Instant now, const OnRefusal& refuse) {
  if (auto* resolving = std::get_if<Resolving>(&stage_)) {
    if (!resolving->lookup->addresses.empty())
      resolving->give_up = std::min(resolving->give_up, now + kWaitForOtherFamily);
    if (resolving->lookup->is_done() || now >= resolving->give_up) {
      stage_ = after_resolving(*resolving->lookup, refuse);
    }
  }
  if (const auto* finding = std::get_if<FindingProxy>(&stage_)) {
    if (finding->lookup->is_done()) stage_ = Dialer(finding->lookup->addresses, proxy_->port);
  }
}

std::optional<Fd> OutgoingConnection::advance(const OnRefusal& refuse) {
  const Instant now = Clock::now();
  advance_lookups(now, refuse);
  if (auto* dialer = std::get_if<Dialer>(&stage_); dialer != nullptr && dialer->is_done()) {
    Fd socket = dialer->take_socket();
    if (!socket && proxy_ != nullptr)
      refuse({to_text(*destination_), "cannot reach the proxy in HTTPS_PROXY"});
    if (!socket || proxy_ == nullptr) return socket;
    stage_ = Tunnel(std::move(socket), tunnel_request(*destination_, uplink_->proxy_credentials));
  }
  if (auto* tunnel = std::get_if<Tunnel>(&stage_)) {
    if (const auto status = tunnel->status()) return leave_tunnel(*tunnel, *status, refuse);
  }
  if (std::holds_alternative<Failed>(stage_) || now >= deadline_) return Fd();
  return std::nullopt;
}

void OutgoingConnection::watch(sys::Poller& poller) {
  if (auto* dialer = std::get_if<Dialer>(&stage_)) dialer->watch(poller);
  if (auto* tunnel = std::get_if<Tunnel>(&stage_)) tunnel->watch(poller);
  const auto* resolving = std::get_if<Resolving>(&stage_);
  poller.at(resolving != nullptr ? std::min(deadline_, resolving->give_up) : deadline_, [] {});
}

}  // namespace sandtrap
