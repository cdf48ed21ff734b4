#include "supervise/supervisor.hpp"

#include <sys/wait.h>

#include <tuple>

#include "base/overloaded.hpp"
#include "supervise/limits/deadline.hpp"
#include "supervise/terminal/terminal.hpp"

namespace sandtrap {
namespace {

using namespace std::chrono_literals;

// Init is asked first, because it can account for the time that the processes used.
constexpr Duration kPatienceWithInit = 500ms;
// After a timeout, how long a reader has to take what is left.
constexpr Duration kPatienceWithReader = 1s;

class Supervisor : SupervisedRun {
 public:
  explicit Supervisor(const SupervisedRun& run) : SupervisedRun(run) {}

  Outcome run() && {
    for (const auto stage :
         {&Supervisor::await_end, &Supervisor::collect, &Supervisor::deliver_output}) {
      if (auto done = (this->*stage)(); !done) abort_with(done.error());
    }
    std::vector<Fd> still_written = streams.take_unfinished();
    if (terminal_) still_written.push_back(terminal_->take_unfinished());
    std::erase_if(still_written, [](const Fd& output) { return !output; });
    sandbox.keep_reading(still_written);
    streams.conclude(outcome_);
    if (terminal_) terminal_->conclude(outcome_);
    outcome_.denied = sandbox.denied();
    if (errors_go_to_terminal()) {
      outcome_.announced.resize(outcome_.announced.size() - terminal_->lines_held());
      outcome_.left_line_open = terminal_->line_is_open();
    }
    return std::move(outcome_);
  }

 private:
  Result<> await_end() {
    while (!sandbox.has_ended()) {
      sys::Poller poller;
      if (channel_open_) poller.when_readable(sandbox.channel().fd(), [&] { take_reports(); });
      sandbox.watch(poller, [this](LimitKind limit) { end_by_limit(limit); });
      poller.when_readable(signals.fd(), [&] {
        while (const auto arrival = signals.take()) on_signal(*arrival);
      });
      streams.watch(poller);
      if (terminal_) terminal_->watch(poller);
      if (tools != nullptr) tools->watch(poller);
      if (kill_init_at_) {
        poller.at(*kill_init_at_, [&] {
          sandbox.kill();
          kill_init_at_ = Clock::now() + kPatienceWithInit;
        });
      } else if (const auto due = deadline_.due(); due && !command_ended_) {
        poller.at(*due, [this] { end_by_limit(LimitKind::timeout); });
      }
      TRY(poller.wait());
      announce_denials();
    }
    take_reports();
    return {};
  }

  [[nodiscard]] bool errors_go_to_terminal() const {
    return terminal_ &&
           streams.for_init().sources[STDERR_FILENO].kind == StreamSource::Kind::terminal;
  }

  void announce_denials() {
    if (!denial_line || !errors_go_to_terminal()) return;
    for (const auto& denied = sandbox.denied(); denials_seen_ < denied.size(); ++denials_seen_) {
      auto line = denial_line(denied[denials_seen_]);
      if (!line) continue;
      terminal_->add_line(std::move(*line));
      outcome_.announced.push_back(denied[denials_seen_]);
    }
  }

  Result<> collect() {
    if (tools != nullptr) tools->close();
    Summary summary = TRY(sandbox.collect(outcome_));
    outcome_.warnings.insert(outcome_.warnings.end(), summary.warnings.begin(),
                             summary.warnings.end());
    outcome_.observed = std::move(summary.observed);
    outcome_.usage = summary.usage;
    outcome_.usage.wall = Clock::now() - start;
    outcome_.consumers = std::move(summary.consumers);
    outcome_.connections = std::move(summary.connections);
    if (summary.fatal_limit && !outcome_.ended_by_limit) {
      outcome_.limit = summary.fatal_limit;
      outcome_.ended_by_limit = !outcome_.exit_code;
      // Whatever failed in setting up failed for that reason.
      if (!outcome_.started) outcome_.error.reset();
    }
    if (!outcome_.limit && outcome_.started) outcome_.limit = summary.outlived_limit;
    if (command_ended_ || outcome_.signal || outcome_.error) return {};
    if (!outcome_.ended_by_limit && !(summary.was_killed && outcome_.started)) {
      return fail(ErrorCode::setup_failed, "the sandbox's init ended unexpectedly",
                  "check the kernel's log for an out-of-memory kill");
    }
    // Whatever killed init killed the command.
    outcome_.signal = SIGKILL;
    return {};
  }

  Result<> deliver_output() {
    streams.wind_down();
    if (terminal_) terminal_->wind_down();
    const auto deadline = deadline_.due();
    const Instant give_up = std::max(deadline.value_or(start), Clock::now() + kPatienceWithReader);
    const auto is_delivered = [&] {
      return streams.finished() && (!terminal_ || terminal_->finished());
    };
    for (bool waiting = true; waiting && !is_delivered();) {
      sys::Poller poller;
      streams.watch(poller);
      if (terminal_) terminal_->watch(poller);
      poller.when_readable(signals.fd(), [&] {
        while (const auto arrival = signals.take()) {
          if (!sys::asks_to_end(arrival->signal)) continue;
          waiting = false;
          if (!outcome_.signal) outcome_.signal = arrival->signal;
        }
      });
      if (deadline) {
        poller.at(give_up, [&] {
          waiting = false;
          outcome_.limit = LimitKind::timeout;
          outcome_.ended_by_limit = true;
        });
      }
      TRY(poller.wait());
    }
    return {};
  }

  void take_reports() {
    // Bounded, so that a command that stops and continues without end cannot starve the deadline.
    constexpr int kMostAtOnce = 512;
    for (int taken = 0;
         taken < kMostAtOnce && channel_open_ && sys::is_readable(sandbox.channel().fd());
         ++taken) {
      const auto received = sys::receive<report::Any>(sandbox.channel());
      channel_open_ = received && *received;
      if (!received) abort_with(received.error());
      if (!channel_open_) return;
      if (auto done = on_report(**received); !done) abort_with(done.error());
    }
  }

  Result<> on_report(const report::Any& report) {
    if (const auto* terminal = std::get_if<report::TerminalOpened>(&report))
      return attach_terminal(terminal->master.take());
    std::visit(
        Overloaded{[&](const report::Ready& ready) {
                     outcome_.started = !outcome_.error;
                     outcome_.workspace_mode = ready.workspace_mode;
                     streams.start_input();
                   },
                   [&](const report::FilterLoaded&) { outcome_.denials_were_observed = true; },
                   [&](const report::ToolSocketMade& made) {
                     if (tools != nullptr) tools->listen_on(made.listener.take());
                   },
                   [&](const report::NotStarted&) { outcome_.started = false; },
                   [&](const report::Stopped& stopped) { on_stopped(stopped.signal); },
                   [&](const report::Parked&) {
                     if (terminal_) terminal_->on_parked();
                   },
                   [&](const report::Ended& ended) { record_end(ended.wait_status); },
                   [](const auto&) {}},
        report);
    const Error* error = report::error_in(report);
    return error != nullptr ? Failure(*error) : sandbox.take(report);
  }

  Result<> attach_terminal(Fd master) {
    const Stdio& stdio = streams.for_init();
    const auto stream = streams.terminal_fd();
    if (!stream || !stdio.terminal) return {};
    terminal_ = TRY(Terminal::attach(
        {.stream = *stream,
         .modes = stdio.terminal->modes,
         .is_output = stdio.sources[STDOUT_FILENO].kind == StreamSource::Kind::terminal,
         .max_output = plan.limits.max_output,
         .ask_init = [this](Request request) { ask_init(request); },
         .stop_for_terminal = [this] { suspend(SIGTTIN, sys::Recipients::self); }},
        std::move(master)));
    return {};
  }

  void record_end(int wait_status) {
    command_ended_ = true;
    if (WIFSIGNALED(wait_status)) {
      outcome_.signal = WTERMSIG(wait_status);
    } else {
      outcome_.exit_code = WEXITSTATUS(wait_status);
      // It ended by itself before the limit could end it.
      outcome_.ended_by_limit = outcome_.ended_by_limit && outcome_.limit == LimitKind::timeout;
    }
  }

  void on_signal(sys::SignalQueue::Arrival arrival) {
    const auto [signal, from_terminal] = arrival;
    if (from_terminal && signal == SIGINT) outcome_.interrupted_from_terminal = true;
    switch (signal) {
      case SIGPIPE:
      case SIGXFSZ:
      case SIGTTIN:
      case SIGTTOU: return;
      case SIGCONT:
        // A stop that was asked for may still be on its way.
        if (command_stopped_ || suspend_requested_)
          ask_init({Request::Kind::signal_foreground, signal});
        command_stopped_ = suspend_requested_ = false;
        // The shell had the terminal meanwhile, and set its own modes.
        if (terminal_) terminal_->release();
        [[fallthrough]];
      case SIGWINCH:
        if (terminal_) terminal_->resize();
        if (!terminal_ && signal == SIGWINCH) ask_init({Request::Kind::signal_foreground, signal});
        return;
      case SIGTSTP:
        suspend_requested_ = true;
        if (terminal_) terminal_->release();
        ask_init({Request::Kind::signal_foreground, signal});
        return;
      default: forward(arrival);
    }
  }

  void forward(sys::SignalQueue::Arrival arrival) {
    const auto [signal, from_terminal] = arrival;
    if (outcome_.started) {
      ask_init({from_terminal ? Request::Kind::signal_foreground : Request::Kind::signal_command,
                signal});
      // A stopped command would act on the signal only when continued.
      if (sys::asks_to_end(signal) && std::exchange(command_stopped_, false)) {
        ask_init({Request::Kind::signal_foreground, SIGCONT});
      }
    } else if (!sys::is_ignored(signal)) {
      outcome_.signal = signal;
      sandbox.kill();
    }
  }

  void on_stopped(int signal) {
    if (terminal_ && terminal_->undo_stop(signal)) return;
    // A command that stops by itself takes sandtrap along only where a shell is there to continue
    // it.
    const bool is_a_shells_job = terminal_ && ::getpgrp() == ::getpid();
    if (std::exchange(suspend_requested_, false) || (is_a_shells_job && signal == SIGTSTP)) {
      suspend(SIGTSTP, is_a_shells_job ? sys::Recipients::process_group : sys::Recipients::self);
    } else if (terminal_ && terminal_->take_typed_suspend()) {
      suspend(SIGTSTP, sys::Recipients::process_group);
    } else {
      command_stopped_ = true;
    }
  }

  void suspend(int signal, sys::Recipients recipients) {
    if (terminal_) {
      terminal_->flush_output();
      terminal_->release();
    }
    // Nothing may run on while nobody is watching the limits.
    sandbox.signal_all(SIGSTOP);
    sys::suffer_signal(signal, recipients);
    sandbox.signal_all(SIGCONT);
  }

  void ask_init(const Request& request) const {
    // If init is gone, its pidfd is about to say so.
    std::ignore = send(sandbox.channel(), request);
  }

  void end_by_limit(LimitKind limit) {
    if (command_ended_ || kill_init_at_) return;
    outcome_.limit = limit;
    outcome_.ended_by_limit = true;
    sandbox.signal_all(SIGKILL);
    kill_init_at_ = Clock::now() + (outcome_.started ? kPatienceWithInit : 0s);
  }

  void abort_with(Error error) {
    if (!outcome_.error) outcome_.error = std::move(error);
    sandbox.kill();
  }

  Deadline deadline_{start, plan.limits.timeout};
  std::unique_ptr<Terminal> terminal_;

  Outcome outcome_;
  std::size_t denials_seen_ = 0;
  bool channel_open_ = true;
  bool command_ended_ = false;
  bool command_stopped_ = false;
  bool suspend_requested_ = false;
  std::optional<Instant> kill_init_at_;
};

Result<Outcome> start_and_supervise(Sandbox::Parts parts, const CommandPlan& plan,
                                    const Attachments& attachments,
                                    std::optional<sys::SignalQueue>& queue) {
  const Instant start = Clock::now();
  Streams streams = TRY(Streams::prepare(parts.plan, plan, attachments.descriptors));
  sys::SignalQueue& signals = queue.emplace(TRY(take_over_signals()));
  const OnlyCommand command{plan, streams.for_init(), signals.previous_mask()};
  const auto sandbox = TRY(Sandbox::start(std::move(parts), &command));
  streams.close_command_ends();
  Outcome outcome = supervise(
      {plan, *sandbox, signals, streams, start, attachments.tools, attachments.denial_line});
  if (sandbox->is_ready()) outcome.scratch = sandbox->resources().take_scratch();
  return outcome;
}

}  // namespace

Result<sys::SignalQueue> take_over_signals() {
  return sys::SignalQueue::open({SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP,
                                 SIGCONT, SIGWINCH, SIGTTIN, SIGTTOU, SIGPIPE, SIGXFSZ});
}

Outcome supervise(const SupervisedRun& run) { return Supervisor(run).run(); }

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
