// The process that the caller started. It stays outside the sandbox and sees the run to its end.
#pragma once

#include <memory>
#include <optional>

#include "inside/messages.hpp"
#include "supervise/limits/deadline.hpp"
#include "supervise/outcome.hpp"
#include "supervise/services.hpp"
#include "supervise/streams/streams.hpp"
#include "supervise/supervised_sandbox.hpp"
#include "supervise/terminal/terminal.hpp"
#include "sys/signals.hpp"

namespace sandtrap {

class Supervisor {
 public:
  struct Parts {
    const CommandPlan& plan;
    SupervisedSandbox& sandbox;
    sys::SignalQueue& signals;
    Streams& streams;
    Instant start;
    ToolService* tools;  ///< Null if there are none.
  };

  /// Must be called before the sandbox starts, so that no signal can fall between the two.
  static Result<sys::SignalQueue> take_over_signals();

  explicit Supervisor(const Parts& parts);

  /// Returns once the sandbox has ended and the output is delivered.
  Outcome run() &&;

 private:
  Result<> supervise();
  Result<> collect();
  Result<> deliver_output();

  void take_reports();
  Result<> on_report(const report::Any& report);
  Result<> attach_terminal(Fd master);
  void on_stopped(int signal);
  void on_signal(sys::SignalQueue::Arrival arrival);
  void forward(sys::SignalQueue::Arrival arrival);
  void suspend(int signal, sys::Recipients recipients);

  void ask_init(const Request& request) const;
  void end_by_limit(LimitKind limit);
  void abort_with(Error error);
  void record_end(int wait_status);

  const CommandPlan& plan_;
  SupervisedSandbox& sandbox_;
  const sys::Channel& channel_;
  sys::SignalQueue& signals_;
  Streams& streams_;
  Instant start_;
  Deadline deadline_;
  ToolService* tools_;
  std::unique_ptr<Terminal> terminal_;

  Outcome outcome_;
  bool channel_open_ = true;
  bool command_ended_ = false;
  bool command_stopped_ = false;
  bool suspend_requested_ = false;
  std::optional<Instant> kill_init_at_;
};

}  // namespace sandtrap
