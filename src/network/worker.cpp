#include "network/worker.hpp"

#include <sched.h>

#include <algorithm>
#include <tuple>

#include "network/connection_table.hpp"
#include "network/jail.hpp"
#include "network/name_server.hpp"
#include "network/worker_messages.hpp"

namespace sandtrap {
namespace {

using Watch = std::function<void(sys::Poller&)>;
using Body = std::function<Result<>(const sys::Channel& owner)>;

/// A refusal is sent before the client learns of it, so the owner has it when the command ends.
OnRefusal reporter_to(const sys::Channel& owner) {
  return [&owner](const NetworkRefusal& refusal) { std::ignore = send(owner, refusal); };
}

Result<> serve(const sys::Channel& owner, ConnectionTable connections, const Watch& watch_more) {
  TRY(send(owner, WorkerReady{}));
  for (bool winding_down = false; !connections.is_finished(); connections.advance()) {
    bool told_to_end = false;
    sys::Poller poller;
    if (!winding_down) poller.when_readable(owner.fd(), [&] { told_to_end = true; });
    watch_more(poller);
    connections.watch(poller);
    TRY(poller.wait());
    if (told_to_end) connections.wind_down();
    winding_down |= told_to_end;
  }
  return {};
}

std::optional<Route> route_out(const Endpoint& dialled, const NameTable& names, Uplink& uplink,
                               const OnRefusal& refuse) {
  const NetworkRules& rules = uplink.plan.rules;
  if (const auto name = names.name_at(dialled.address)) {
    const Destination destination{*name, dialled.port};
    if (const auto reach = reach_of(rules, destination)) {
      return Route{OutgoingConnection(uplink, destination, *reach), NameFilter(rules, destination)};
    }
    refuse(refusal_of(destination));
  } else if (dialled.address == kLoopbackV4 || dialled.address == kLoopbackV6) {
    if (std::ranges::count(rules.host_ports, dialled.port) > 0)
      return Route{OutgoingConnection(dialled.port)};
  }
  return std::nullopt;
}

std::optional<Route> route_in(const Endpoint& dialled, const NetworkRules& rules) {
  const auto found = std::ranges::find(rules.publish, dialled.port, &PublishedPort::on_host);
  if (found == rules.publish.end()) return std::nullopt;
  return Route{OutgoingConnection(found->inside)};
}

Result<Uplink> open_uplink(const BrokerPlan& plan) {
  auto resolver = TRY(Resolver::open(plan.resolvers));
  sys::Routes routes = TRY(sys::Routes::open());
  return Uplink{plan, std::string(plan.proxy ? plan.proxy->credentials : ""), std::move(resolver),
                std::move(routes)};
}

Result<> keep_only(std::vector<int> kept, const std::vector<Fd>& listeners) {
  for (const Fd& listener : listeners) kept.push_back(listener.get());
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::close(fd);
  return sys::close_all_but(std::move(kept));
}

Result<Worker> start_worker(std::uint64_t namespaces, const Body& body) {
  auto ends = TRY(sys::Channel::make_pair());
  sys::Child process = TRY(sys::Child::start(namespaces, [&] {
    const auto served = body(ends.second);
    if (!served) std::ignore = send(ends.second, served.error());
    return served ? 0 : 1;
  }));
  return Worker{std::move(process), std::move(ends.first)};
}

}  // namespace

Result<Worker> start_outbound_worker(const BrokerPlan& plan, Fd name_server,
                                     std::vector<Fd> listeners) {
  constexpr std::uint64_t kNamespaces =
      CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS;
  return start_worker(kNamespaces, [&](const sys::Channel& owner) -> Result<> {
    TRY(keep_only({owner.fd(), name_server.get()}, listeners));
    Uplink uplink = TRY(open_uplink(plan));
    TRY(enter_jail(owner));
    const OnRefusal refuse = reporter_to(owner);
    NameServer server(std::move(name_server), plan.rules, refuse);
    const auto route = [&](const Endpoint& dialled) {
      return route_out(dialled, server.names(), uplink, refuse);
    };
    return serve(owner, {Direction::outbound, std::move(listeners), route, refuse},
                 [&](sys::Poller& poller) {
                   server.watch(poller);
                   uplink.resolver->watch(poller);
                 });
  });
}

Result<Worker> start_inbound_worker(const BrokerPlan& plan, Fd network, std::vector<Fd> listeners) {
  return start_worker(0, [&](const sys::Channel& owner) -> Result<> {
    TRY(join_sandbox_network(network.get()));
    TRY(keep_only({owner.fd()}, listeners));
    TRY(enter_jail(owner));
    const auto route = [&](const Endpoint& dialled) { return route_in(dialled, plan.rules); };
    return serve(owner, {Direction::inbound, std::move(listeners), route, reporter_to(owner)},
                 [](sys::Poller&) {});
  });
}

}  // namespace sandtrap
