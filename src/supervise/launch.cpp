#include "supervise/launch.hpp"

#include "supervise/supervisor.hpp"

namespace sandtrap {
namespace {

Result<Outcome> start_and_supervise(Sandbox::Parts parts, const CommandPlan& plan,
                                    const Attachments& attachments,
                                    std::optional<sys::SignalQueue>& queue) {
  const Instant start = Clock::now();
  Streams streams = TRY(Streams::prepare(parts.plan, plan, attachments.descriptors));
  sys::SignalQueue& signals = queue.emplace(TRY(take_over_signals()));
  const OnlyCommand command{plan, streams.for_init(), signals.previous_mask()};
  const auto sandbox = TRY(Sandbox::start(std::move(parts), &command));
  streams.close_command_ends();
  Outcome outcome = supervise({plan, *sandbox, signals, streams, start, attachments.tools});
  if (sandbox->is_ready()) outcome.scratch = sandbox->resources().take_scratch();
  return outcome;
}

}  // namespace

Outcome launch(Sandbox::Parts parts, const CommandPlan& command, const Attachments& attachments,
               const Conclusion& conclude) {
  std::optional<sys::SignalQueue> signals;
  auto outcome = start_and_supervise(std::move(parts), command, attachments, signals);
  if (!outcome) return Outcome::of_failure(std::move(outcome.error()));
  conclude(*outcome, *signals);
  outcome->scratch.close();
  return std::move(*outcome);
}

}  // namespace sandtrap
