// A Python process that stays in a session. runner/sandtrap_runner/keeper.py is the other side, and
// what that says is untrusted.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>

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

  /// A lasting one takes its calls in turn, and a fresh one forks for each.
  WarmInterpreter(Interpreter role, Home home) : role_(role), home_(std::move(home)) {}

  /// Starts the process if there is none.
  void submit(std::shared_ptr<WarmCall> call) { queued_.push_back(std::move(call)); }
  void watch(sys::Poller& poller);
  void end_calls();

  /// Has it write its variables to the session, once the call at hand is over.
  void request_save();
  [[nodiscard]] bool is_saving() const { return save_ != Save::none; }

  /// How many processes it has while it does nothing.
  [[nodiscard]] std::size_t processes_at_rest() const;

 private:
  enum class Save : std::uint8_t { none, wanted, under_way };

  struct Process {
    std::shared_ptr<LedJob> job;
    sys::Channel leader;
    sys::Channel link;
    pid_t pid = 0;  ///< Inside the sandbox. Zero until it has started a call.
  };

  struct Assigned {
    std::shared_ptr<WarmCall> call;
    pid_t runner = 0;
    std::set<pid_t> older = {};  ///< What earlier calls left running.
    Duration cpu_before{};
  };

  void advance();
  Result<> start_process(int standard_error);
  Result<> assign(const std::shared_ptr<WarmCall>& call);
  void hear();
  Result<> on_started(Assigned& assigned, pid_t runner);
  void hear_leader();

  Interpreter role_;
  Home home_;
  std::optional<Process> process_;
  std::deque<std::shared_ptr<WarmCall>> queued_;
  std::map<std::uint32_t, Assigned> assigned_;
  std::uint32_t last_id_ = 0;
  Save save_ = Save::none;
};

}  // namespace sandtrap
