#include "launch/launch.hpp"

#include "confine/identity.hpp"
#include "confine/namespaces.hpp"
#include "launch/init.hpp"
#include "launch/supervisor.hpp"

namespace sandtrap {
namespace {

Result<Outcome> start_and_supervise(const Plan& plan) {
  const Instant start = Clock::now();
  Streams streams = TRY(Streams::prepare(plan));
  auto channels = TRY(sys::Channel::make_pair());
  sys::Channel& to_init = channels.first;
  sys::Channel& to_supervisor = channels.second;
  // Init must be able to wait for us, but never we for init.
  TRY(sys::set_nonblocking(to_init.fd()));
  sys::SignalQueue signals =
      TRY(sys::SignalQueue::open({SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP,
                                  SIGCONT, SIGWINCH, SIGTTIN, SIGTTOU, SIGPIPE, SIGXFSZ}));
  if (plan.identity.differs_from_caller) TRY(leave_supplementary_groups());

  sys::Child init = TRY(sys::Child::start(namespaces_of_init(), [&] {
    return run_init({plan, streams.for_init(), signals.previous_mask(), to_supervisor});
  }));
  to_supervisor.close();
  streams.close_command_ends();
  if (plan.identity.differs_from_caller) {
    TRY(write_id_maps(std::to_string(init.pid()), plan.identity));
    TRY(send(to_init, Request{Request::Kind::ids_mapped}));
  }
  return Supervisor({plan, init, to_init, signals, streams, start}).run();
}

}  // namespace

Outcome launch(const Plan& plan) {
  auto outcome = start_and_supervise(plan);
  if (outcome) return std::move(*outcome);
  Outcome failed;
  failed.error = std::move(outcome.error());
  return failed;
}

}  // namespace sandtrap
