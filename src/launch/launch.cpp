#include "launch/launch.hpp"

#include "launch/init.hpp"
#include "launch/sandbox.hpp"
#include "launch/supervisor.hpp"

namespace sandtrap {
namespace {

Result<Outcome> start_and_supervise(const Plan& plan, const Cgroup* cgroup,
                                    const Attachments& attachments) {
  const Instant start = Clock::now();
  Streams streams = TRY(Streams::prepare(plan, attachments.descriptors));
  sys::SignalQueue signals = TRY(Supervisor::take_over_signals());
  const auto sandbox =
      TRY(Sandbox::start(plan, cgroup, [&](const sys::Channel& supervisor, sys::Channel* broker) {
        return run_init({plan, streams.for_init(), signals.previous_mask(), supervisor, broker});
      }));
  streams.close_command_ends();
  Outcome outcome = Supervisor({plan, *sandbox, signals, streams, start, attachments.tools}).run();
  if (sandbox->is_ready()) outcome.scratch = sandbox->resources().take_scratch();
  return outcome;
}

}  // namespace

Outcome launch(const Plan& plan, const Cgroup* cgroup, const Attachments& attachments) {
  auto outcome = start_and_supervise(plan, cgroup, attachments);
  return outcome ? std::move(*outcome) : Outcome::of_failure(std::move(outcome.error()));
}

}  // namespace sandtrap
