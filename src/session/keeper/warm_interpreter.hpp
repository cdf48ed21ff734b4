// A Python process that stays in a session. runner/sandtrap_runner/keeper.py is the other side, and
// what that says is untrusted.
#pragma once

#include <algorithm>
#include <csignal>
#include <deque>
#include <functional>
#include <map>
#include <set>

#include "interpreter/exchange.hpp"
#include "session/keeper/interpreter_message.hpp"
#include "session/keeper/warm_call.hpp"
#include "supervise/sandbox.hpp"

namespace sandtrap {

class WarmInterpreter {
 public:
  struct Home {
    const SandboxPlan& plan;
    Sandbox& sandbox;
    std::function<Result<std::shared_ptr<LedJob>>(const Order&)> start;
  };

  /// A lasting interpreter takes its calls in turn. A fresh interpreter forks for each call.
  WarmInterpreter(Interpreter role, Home home) : role_(role), home_(std::move(home)) {}

  /// Starts the process if there is none.
  void submit(std::shared_ptr<WarmCall> call) { queued_.push_back(std::move(call)); }

  void watch(sys::Poller& poller) {
    advance();
    for (const auto& call : queued_) call->watch(poller);
    for (const auto& [id, assigned] : assigned_) assigned.call->watch(poller);
    if (!process_) return;
    poller.when_readable(process_->link.fd(), [this] { hear(); });
    poller.when_readable(process_->leader.fd(), [this] { hear_leader(); });
  }

  void end_calls() {
    for (const auto& call : queued_) call->signal_all(SIGKILL);
    for (const auto& [id, assigned] : assigned_) assigned.call->signal_all(SIGKILL);
  }

  /// Has the interpreter write its variables to the session, once the call at hand is over.
  void request_save() {
    if (process_ && save_ == Save::none) save_ = Save::wanted;
  }

  /// Kills it with all that it has started, and calls `then` before the next one starts.
  void restart(std::function<void()> then) {
    if (!process_) return then();
    process_->job->signal_all(SIGKILL);
    process_->link.close();
    process_->after_end = std::move(then);
  }

  /// Zero unless it is running.
  [[nodiscard]] pid_t leader() const { return process_ ? process_->job->leader() : 0; }

  [[nodiscard]] bool is_saving() const { return save_ != Save::none; }

  /// How many processes it has while it does nothing.
  [[nodiscard]] std::size_t processes_at_rest() const {
    // Its leader, itself, and the fork that waits for the next call.
    return !process_ ? 0 : (role_ == Interpreter::fresh ? 3 : 2);
  }

 private:
  using Stage = WarmCall::Stage;
  enum class Save : std::uint8_t { none, wanted, under_way };

  struct Process {
    std::shared_ptr<LedJob> job;
    sys::Channel leader;
    sys::Channel link;
    pid_t pid = 0;  ///< Inside the sandbox. Zero until it has started a call.
    bool has_unheard_reports = false;
    std::function<void()> after_end = {};
  };

  struct Assigned {
    std::shared_ptr<WarmCall> call;
    pid_t runner = 0;
    std::set<pid_t> older = {};  ///< What earlier calls left running.
    Duration cpu_before{};
  };

  /// Calls are let go of only here, since the poller's handlers refer to them.
  void advance() {
    std::erase_if(assigned_, [](const auto& each) {
      return each.second.call->stage() == Stage::over || each.second.call->stage() == Stage::queued;
    });
    std::erase_if(queued_, [](const auto& call) { return call->stage() == Stage::over; });
    // An interpreter that has hung up is about to be reported dead.
    if (process_ && (process_->link.fd() < 0 || process_->link.has_hung_up())) return;

    if (process_ && save_ == Save::wanted && assigned_.empty()) {
      const auto room =
          std::min<std::uint64_t>(home_.sandbox.resources().room_on_disk().count, INT64_MAX);
      const auto sent = send(process_->link, python::Save{static_cast<std::int64_t>(room)});
      save_ = sent ? Save::under_way : Save::none;
    }
    // A fresh interpreter gets no second call until it has started the first, so its socket never
    // fills.
    const auto is_in_the_way = [&](const auto& each) {
      return role_ == Interpreter::lasting || each.second.call->stage() == Stage::sent;
    };
    while (!queued_.empty() && save_ == Save::none &&
           std::ranges::none_of(assigned_, is_in_the_way)) {
      if (auto sent = assign(queued_.front()); !sent) queued_.front()->fail(sent.error());
      queued_.pop_front();
    }
  }

  /// If the interpreter fails to start, it says why on the first call's `standard_error`.
  Result<> start_process(int standard_error) {
    auto leader = TRY(sys::Channel::make_pair());
    auto link = TRY(sys::Channel::make_pair());
    TRY(sys::set_nonblocking(link.first.fd()));
    Order order{{runner_command(role_), home_.plan.environment, home_.plan.workspace.path},
                {},
                S_IWGRP | S_IWOTH,
                {},
                leader.second.fd()};
    order.command.locate(home_.plan.isolation);
    order.stdio.sources = {{{StreamSource::Kind::null_device},
                            {StreamSource::Kind::null_device},
                            {StreamSource::Kind::descriptor, standard_error}}};
    order.stdio.attached = {link.second.fd()};
    process_ = Process{TRY(home_.start(order)), std::move(leader.first), std::move(link.first)};
    return {};
  }

  Result<> assign(const std::shared_ptr<WarmCall>& call) {
    if (!process_) TRY(start_process(call->standard_error()));
    Assigned assigned{call};
    if (process_ && role_ == Interpreter::lasting && process_->pid != 0 &&
        process_->job->processes()) {
      const pid_t interpreter =
          TRY(home_.sandbox.resources().processes().part_beneath(process_->pid)).root();
      const ProcessTable& all = *process_->job->processes();
      for (const ProcessSample& process : all.sample()) {
        if (process.pid == interpreter || process.pid == all.root()) {
          assigned.cpu_before += process.own_cpu + process.reaped_cpu;
        } else {
          assigned.older.insert(process.pid);
        }
      }
    }
    if (process_) TRY(call->send_to(process_->link, ++last_id_));
    assigned_.emplace(last_id_, std::move(assigned));
    return {};
  }

  void hear() {
    if (!process_) return;
    const auto report = sys::receive<python::Report>(process_->link);
    if (!report && report.error().errno_value == EBADMSG) return;
    if (!report) process_->has_unheard_reports = true;
    if (!report || !*report) return process_->link.close();
    if (std::holds_alternative<python::Saved>(**report) && save_ == Save::under_way)
      save_ = Save::none;
    const auto* started = std::get_if<python::Started>(&**report);
    const auto* ended = std::get_if<python::Ended>(&**report);
    const auto* died = std::get_if<python::Died>(&**report);
    for (auto& [id, assigned] : assigned_) {
      if (started != nullptr && started->call == id && started->process > 0 &&
          !on_started(assigned, started->process))
        process_->job->signal_all(SIGKILL);
      if (ended != nullptr && ended->call == id)
        assigned.call->end(ended->end.wait_status, ended->end.usage());
      if (died != nullptr && died->process > 0 && died->process == assigned.runner)
        assigned.call->end(died->end.wait_status, died->end.usage());
    }
  }

  Result<> on_started(Assigned& assigned, pid_t runner) {
    if (!process_ || assigned.call->stage() != Stage::sent) return {};
    const ProcessTable& sandbox = home_.sandbox.resources().processes();
    const auto& led = process_->job->processes();
    assigned.runner = process_->pid = runner;
    ProcessTable own = TRY(sandbox.part_beneath(runner));
    // A lasting interpreter's orphans go to its leader; a fork adopts its own.
    ProcessTable all =
        TRY((role_ == Interpreter::lasting && led ? *led : own).without(std::move(assigned.older)));
    assigned.call->on_started(std::move(own), std::move(all), assigned.cpu_before);
    return {};
  }

  /// False if the interpreter may have said more than was heard.
  bool hear_last_words(const Process& process) {
    constexpr int kMostLastWords = 4096;
    for (int heard = 0; heard < kMostLastWords; ++heard) {
      const Result<bool> has_more = sys::check_readable(process.link.fd());
      if (!has_more.value_or(false)) return has_more && !process.has_unheard_reports;
      hear();
    }
    return false;
  }

  void hear_leader() {
    if (!process_) return;
    const report::Any report = sys::receive<report::Any>(process_->leader)
                                   .value_or(std::nullopt)
                                   .value_or(report::Ended{SIGKILL, {}});
    if (std::holds_alternative<report::FilterLoaded>(report))
      std::ignore = home_.sandbox.take(report);
    const Error* error = report::error_in(report);
    const auto* ended = std::get_if<report::Ended>(&report);
    if (error == nullptr && ended == nullptr) return;

    const bool has_heard_all = hear_last_words(*process_);
    for (const auto& [id, assigned] : assigned_) {
      if (error != nullptr) {
        assigned.call->fail(*error);
      } else if (assigned.call->stage() == Stage::sent && has_heard_all && process_->pid != 0 &&
                 !process_->after_end) {
        // The interpreter says "started" before it runs anything, so this code has not run.
        assigned.call->put_back();
        queued_.push_front(assigned.call);
      } else {
        assigned.call->signal_all(SIGKILL);
        // The leader's count covers the interpreter's whole life. For a fresh interpreter it
        // includes all other calls, so it is of no use.
        Usage usage = role_ == Interpreter::lasting ? ended->usage : Usage();
        usage.cpu = std::max(usage.cpu - assigned.cpu_before, Duration::zero());
        assigned.call->end(ended->wait_status, usage);
      }
    }
    if (process_->after_end) process_->after_end();
    process_.reset();
    save_ = Save::none;
  }

  Interpreter role_;
  Home home_;
  std::optional<Process> process_;
  std::deque<std::shared_ptr<WarmCall>> queued_;
  std::map<std::uint32_t, Assigned> assigned_;
  std::uint32_t last_id_ = 0;
  Save save_ = Save::none;
};

}  // namespace sandtrap
