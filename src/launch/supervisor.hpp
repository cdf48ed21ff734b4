// The process that the caller started. It stays outside the sandbox and sees the run to its end.
#pragma once

#include <memory>
#include <optional>

#include "launch/limit_watch.hpp"
#include "launch/messages.hpp"
#include "launch/outcome.hpp"
#include "launch/streams.hpp"
#include "launch/terminal.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"

namespace sandtrap {

class Supervisor {
 public:
  struct Parts {
    const Plan& plan;
    sys::Child& init;
    const sys::Channel& channel;
    sys::SignalQueue& signals;
    Streams& streams;
    Instant start;
  };

  explicit Supervisor(const Parts& parts);

  /// Returns once init is reaped and the output is delivered.
  Outcome run() &&;

 private:
  Result<> supervise();
  Result<> collect_init();
  Result<> deliver_output();

  void take_reports();
  Result<> on_report(ReceivedReport received);
  Result<> attach_terminal(Fd master);
  void on_stopped(int signal);
  void on_signal(sys::SignalQueue::Arrival arrival);
  void suspend(int signal, sys::Recipients recipients);

  void ask_init(const Request& request) const;
  void end_by_limit(LimitKind limit);
  void abort_with(Error error);
  void record_end(int wait_status);

  const Plan& plan_;
  sys::Child& init_;
  const sys::Channel& channel_;
  sys::SignalQueue& signals_;
  Streams& streams_;
  Instant start_;
  LimitWatch limits_;
  std::unique_ptr<Terminal> terminal_;

  Outcome outcome_;
  bool channel_open_ = true;
  bool command_ended_ = false;
  bool command_stopped_ = false;
  bool suspend_requested_ = false;
  std::optional<Instant> kill_init_at_;
};

}  // namespace sandtrap
