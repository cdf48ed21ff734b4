#include "network/broker.hpp"

#include <algorithm>
#include <tuple>

namespace sandtrap {
namespace {

bool is_open(const sys::Channel& channel) { return channel.fd() >= 0; }

}  // namespace

Broker::Broker(const BrokerPlan& plan, std::vector<Fd> published, sys::Channel to_sandbox,
               sys::Channel link)
    : plan_(plan),
      published_(std::move(published)),
      to_sandbox_(std::move(to_sandbox)),
      link_(std::move(link)) {}

Result<Broker> Broker::prepare(const BrokerPlan& plan) {
  std::vector<Fd> published = TRY(listen_on_host(plan));
  auto ends = TRY(sys::Channel::make_pair());
  return Broker(plan, std::move(published), std::move(ends.first), std::move(ends.second));
}

void Broker::watch(sys::Poller& poller, const Handlers& handlers) {
  if (workers_.empty() && is_open(to_sandbox_)) {
    poller.when_readable(to_sandbox_.fd(), [this, handlers] {
      if (const auto started = start_workers(); !started) fail_with(started.error(), handlers);
    });
  }
  for (const Worker& worker : workers_) {
    if (!is_open(worker.channel)) continue;
    poller.when_readable(worker.channel.fd(), [this, handlers] { take_reports(handlers); });
  }
}

Result<> Broker::start_workers() {
  SandboxSockets sockets = TRY(receive_sockets(plan_, to_sandbox_));
  // All or none: the sandbox is released when every one in `workers_` is ready.
  std::vector<Worker> workers;
  if (!sockets.listeners.empty()) {
    workers.push_back(TRY(start_outbound_worker(plan_, std::move(sockets.name_server),
                                                std::move(sockets.listeners))));
  }
  if (!published_.empty()) {
    workers.push_back(
        TRY(start_inbound_worker(plan_, std::move(sockets.network), std::move(published_))));
  }
  workers_ = std::move(workers);
  return {};
}

void Broker::answer_sandbox(const WorkerMessage& answer) {
  // A sandbox that is gone has said why by itself.
  std::ignore = send(to_sandbox_, answer);
  to_sandbox_.close();
}

void Broker::fail_with(Error error, const Handlers& handlers) {
  error = within("the network broker failed", std::move(error)).value();
  if (is_open(to_sandbox_)) {
    answer_sandbox(error);
  } else {
    handlers.on_failure(std::move(error));
  }
}

void Broker::take_reports(const Handlers& handlers) {
  // More than a channel can queue, yet a flood cannot starve the owner's other duties.
  constexpr int kMostAtOnce = 1024;
  for (Worker& worker : workers_) {
    for (int taken = 0; taken < kMostAtOnce && sys::is_readable(worker.channel.fd()); ++taken) {
      if (const auto done = take_report(worker, handlers.on_refusal); !done) {
        worker.channel.close();
        fail_with(done.error(), handlers);
      }
    }
  }
}

Result<> Broker::take_report(Worker& worker, const OnRefusal& on_refusal) {
  const auto message = TRY(receive_from_worker(worker.channel));
  if (!message) {
    worker.channel.close();
    if (winding_down_) return {};
    return fail(ErrorCode::setup_failed, "it ended unexpectedly",
                "check the kernel's log for an out-of-memory kill");
  }
  if (const auto* error = std::get_if<Error>(&*message)) return Failure(*error);
  if (const auto* refusal = std::get_if<NetworkRefusal>(&*message)) {
    on_refusal(*refusal);
  } else if (++ready_ == workers_.size()) {
    answer_sandbox(WorkerReady{});
  }
  return {};
}

Result<> Broker::finish(Duration patience, const Handlers& handlers) {
  winding_down_ = true;
  to_sandbox_.close();
  for (const Worker& worker : workers_) std::ignore = worker.channel.send("end");
  const Instant give_up = Clock::now() + patience;
  take_reports(handlers);
  while (Clock::now() < give_up && std::ranges::any_of(workers_, is_open, &Worker::channel)) {
    sys::Poller poller;
    watch(poller, handlers);
    poller.at(give_up, [] {});
    TRY(poller.wait());
  }
  workers_.clear();
  return {};
}

Result<> await_broker(const sys::Channel& link) {
  const auto answer = TRY(receive_from_worker(link));
  if (!answer) return fail_with_errno(ESRCH, "reach the network broker");
  if (const auto* error = std::get_if<Error>(&*answer)) return Failure(*error);
  return {};
}

}  // namespace sandtrap
