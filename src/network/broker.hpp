// The network broker, as its owner sees it. The owner is whichever process holds the sandbox.
//
//   owner:    Broker::prepare, start the sandbox, close the link, then watch until finish
//   sandbox:  make_network, listen_in_sandbox, await_broker, and only then run the command
#pragma once

#include <functional>
#include <vector>

#include "network/allowlist.hpp"
#include "network/worker.hpp"
#include "network/worker_messages.hpp"
#include "sys/poller.hpp"

namespace sandtrap {

class Broker {
 public:
  struct Handlers {
    OnRefusal on_refusal;
    /// The broker has died while serving. A failure to start goes to `await_broker` instead.
    std::function<void(Error)> on_failure;
  };

  /// Takes the published ports, so that one in use is an error before anything starts. `plan` must
  /// outlive the broker.
  static Result<Broker> prepare(const BrokerPlan& plan);

  /// For the sandbox to inherit. Only the process that makes its network may keep it open.
  sys::Channel& link() { return link_; }

  /// Starts the workers when the sandbox has sent its sockets, and passes on what they report.
  void watch(sys::Poller& poller, const Handlers& handlers);

  /// Passes on what has been reported so far, which includes every refusal that a client has seen.
  void take_reports(const Handlers& handlers);

  /// Gives the workers `patience` to deliver what the sandbox has written. None is left afterwards.
  Result<> finish(Duration patience, const Handlers& handlers);

 private:
  Broker(const BrokerPlan& plan, std::vector<Fd> published, sys::Channel to_sandbox,
         sys::Channel link);

  Result<> start_workers();
  void answer_sandbox(const WorkerMessage& answer);
  void fail_with(Error error, const Handlers& handlers);
  Result<> take_report(Worker& worker, const OnRefusal& on_refusal);

  const BrokerPlan& plan_;
  std::vector<Fd> published_;
  sys::Channel to_sandbox_;
  sys::Channel link_;
  std::vector<Worker> workers_;
  std::size_t ready_ = 0;
  bool winding_down_ = false;
};

/// In the sandbox: returns once the broker is confined and serves.
Result<> await_broker(const sys::Channel& link);

}  // namespace sandtrap
