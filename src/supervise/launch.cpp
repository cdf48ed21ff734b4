#include "supervise/launch.hpp"

#include "inside/init.hpp"
#include "supervise/sandbox.hpp"
#include "supervise/supervisor.hpp"

namespace sandtrap {
namespace {

Result<Outcome> start_and_supervise(const Plan& plan, const Cgroup* cgroup,
                                    const Attachments& attachments,
                                    std::optional<sys::SignalQueue>& queue) {
  const Instant start = Clock::now();
  Streams streams = TRY(Streams::prepare(plan, attachments.descriptors));
  sys::SignalQueue& signals = queue.emplace(TRY(Supervisor::take_over_signals()));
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

Outcome launch(const Plan& plan, const Cgroup* cgroup, const Attachments& attachments,
               const Conclusion& conclude) {
  std::optional<sys::SignalQueue> signals;
  auto outcome = start_and_supervise(plan, cgroup, attachments, signals);
  if (!outcome) return Outcome::of_failure(std::move(outcome.error()));
  conclude(*outcome, *signals);
  outcome->scratch.close();
  return std::move(*outcome);
}

}  // namespace sandtrap
