#include "supervise/sandbox.hpp"

#include <sys/wait.h>

#include <tuple>

#include "confine/identity.hpp"
#include "confine/namespaces.hpp"
#include "survey/diagnosis.hpp"

namespace sandtrap {
namespace {

// How long the broker has to deliver what the command wrote before it exited.
constexpr Duration kPatienceWithBroker = std::chrono::seconds(2);

}  // namespace

Result<std::unique_ptr<Sandbox>> Sandbox::start(const Plan& plan, const Cgroup* cgroup,
                                                const InitBody& body) {
  std::optional<Broker> broker;
  if (plan.broker) broker.emplace(TRY(Broker::prepare(*plan.broker)));
  sys::Channel* const link = broker ? &broker->link() : nullptr;
  auto channels = TRY(sys::Channel::make_pair());
  sys::Channel& to_init = channels.first;
  // Init must be able to wait for us, but never we for init.
  TRY(sys::set_nonblocking(to_init.fd()));
  if (plan.identity.differs_from_caller) TRY(leave_supplementary_groups());

  sys::Child init =
      TRY(about(facility::kNamespaces,
                sys::Child::start(namespaces_of_init(), cgroup != nullptr ? cgroup->fd() : -1,
                                  [&] { return body(channels.second, link); })));
  if (link != nullptr) link->close();
  if (cgroup != nullptr && !init.was_born_in_cgroup()) TRY(cgroup->admit(init.pid()));
  if (plan.identity.differs_from_caller) {
    TRY(about(facility::kPrivilege, write_id_maps(std::to_string(init.pid()), plan.identity)));
  }
  if (plan.needs_supervisors_hand()) TRY(send(to_init, Request{Request::Kind::proceed}));
  return std::make_unique<Sandbox>(plan, cgroup, std::move(init), std::move(to_init),
                                   std::move(broker));
}

Result<> Sandbox::take(ReceivedReport received) {
  if (received.report.kind == Report::Kind::ready) {
    return start_measuring(std::move(received.descriptors));
  }
  if (received.report.kind == Report::Kind::leftovers && resources_) {
    resources_->count_processes(static_cast<std::uint64_t>(received.report.value) + 1);
  }
  return {};
}

Result<> Sandbox::start_measuring(std::vector<Fd> gauges) {
  gauges.resize(3);
  ProcessTable processes = gauges[2] ? ProcessTable::of_sandbox(std::move(gauges[2]))
                                     : TRY(ProcessTable::beneath(init_.pid()));
  resources_ = std::make_unique<ResourceWatch>(
      plan_, cgroup_,
      ResourceWatch::Gauges{std::move(gauges[0]), std::move(processes), std::move(gauges[1])});
  return {};
}

void Sandbox::watch(sys::Poller& poller, const EndRun& end_run) {
  poller.when_readable(init_.pidfd(), [this] { has_ended_ = true; });
  if (resources_) resources_->watch(poller, end_run);
  if (broker_) broker_->watch(poller, broker_handlers());
}

Broker::Handlers Sandbox::broker_handlers() {
  const auto on_refusal = [this](const NetworkRefusal& refusal) {
    denials_.add({"network", refusal.target, refusal.hint});
  };
  const auto on_failure = [this](Error error) {
    broker_failure_ = std::move(error);
    kill();
    // Or a keeper could still answer a client, and pass this off as a mere kill.
    has_ended_ = true;
  };
  return {on_refusal, on_failure};
}

std::vector<Denial> Sandbox::take_denials() {
  if (broker_) broker_->take_reports(broker_handlers());
  return std::exchange(denials_, {}).list();
}

void Sandbox::signal_all(int signal) {
  cut_short_ |= signal == SIGKILL;
  // If init is gone, its pidfd is about to say so.
  std::ignore = send(channel_, Request{Request::Kind::signal_all, signal});
}

Result<SupervisedSandbox::Summary> Sandbox::collect(const Outcome& /*so_far*/) {
  const auto [wait_status, usage] = TRY(init_.reap());
  Summary summary;
  summary.was_killed = WIFSIGNALED(wait_status);
  summary.usage = usage_of(usage);
  if (broker_) {
    const bool hurry = cut_short_ || summary.was_killed;
    TRY(broker_->finish(hurry ? Duration::zero() : kPatienceWithBroker, broker_handlers()));
    if (broker_failure_) return Failure(*broker_failure_);
    summary.denied = take_denials();
  }
  if (cgroup_ != nullptr && cgroup_->ran_out_of_memory()) summary.fatal_limit = LimitKind::memory;
  if (resources_) {
    summary.outlived_limit = resources_->take_outlived_limit();
    resources_->complete(summary.usage);
  }
  return summary;
}

}  // namespace sandtrap
