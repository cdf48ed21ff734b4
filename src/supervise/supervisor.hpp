// The process that the caller started. It stays outside the sandbox and sees the run to its end.
#pragma once

#include "supervise/services.hpp"
#include "supervise/streams/streams.hpp"
#include "supervise/supervised_sandbox.hpp"
#include "sys/signals.hpp"

namespace sandtrap {

struct SupervisedRun {
  const CommandPlan& plan;
  SupervisedSandbox& sandbox;
  sys::SignalQueue& signals;
  Streams& streams;
  Instant start;
  ToolService* tools;  ///< Null if there are none.
};

/// Must be called before the sandbox starts, so that no signal can fall between the two.
Result<sys::SignalQueue> take_over_signals();

/// Returns once the sandbox has ended and the output is delivered.
Outcome supervise(const SupervisedRun& run);

}  // namespace sandtrap
