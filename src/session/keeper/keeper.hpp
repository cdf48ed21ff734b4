// The process that holds a session's sandbox between commands. It stays outside the sandbox.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "session/keeper/client_connection.hpp"
#include "session/keeper/kept_workspace.hpp"
#include "session/keeper/warm_interpreter.hpp"
#include "session/protocol.hpp"
#include "session/store/database.hpp"
#include "sys/signals.hpp"

namespace sandtrap {

class Keeper {
 public:
  struct Parts {
    const Session& session;
    const SandboxPlan& plan;
    const Cgroup* cgroup;
    Sandbox& sandbox;
    KeptWorkspace& workspace;
    /// Gives the plan the masks and pins that the host calls for now.
    std::function<Result<>()> update_guards;
    int socket;
    sys::SignalQueue&
        signals;  ///< Any of them stops it; SIGQUIT without saving Python's variables.
    Duration idle_timeout;
  };

  explicit Keeper(Parts parts);

  /// Returns when it is stopped, has been idle for long enough, or has lost its sandbox.
  void serve(sys::Channel first_client);

 private:
  void watch(sys::Poller& poller);
  void watch_sandbox(sys::Poller& poller);
  void take_signal();
  void pass_on_denials();
  void accept();
  void greet(sys::Channel channel);
  void hear(ClientConnection& client);
  Result<> obey(ClientConnection& client, const ClientMessage& message);
  Result<> start_command(ClientConnection& client, const Order& order);
  Result<std::shared_ptr<LedJob>> order_from_init(const Order& order);
  Result<> lend_files(ClientConnection& client, const OpenFiles& request);
  Result<> make_current();
  void write_history(ClientConnection& client);
  void conclude(ClientConnection& client, int exit_code);
  void hear_init();
  void check_for_idleness();
  void record_changes();
  void give_up(const Error& reason);
  void save_variables();
  void close_down();
  [[nodiscard]] bool anyone_at_work() const;
  /// Whether anything runs but interpreters that wait for a call.
  [[nodiscard]] bool is_busy() const;

  Parts parts_;
  Sandbox& sandbox_;
  Result<Database> database_;

  std::list<std::shared_ptr<ClientConnection>> clients_;
  std::deque<std::shared_ptr<LedJob>> awaiting_leader_;
  std::vector<std::shared_ptr<ClientConnection>> awaiting_save_;
  WarmInterpreter lasting_;
  WarmInterpreter fresh_;
  std::list<Fd> unread_outputs_;  ///< Of processes that have outlived their command.

  bool has_processes_ = false;
  bool has_unrecorded_changes_ = false;
  bool is_leaving_ = false;
  bool keeps_variables_ = true;
  std::optional<LimitKind> fatal_limit_;
  std::optional<Error> failure_;
  Instant last_use_ = Clock::now();
  Instant next_idle_check_ = Clock::now();
};

}  // namespace sandtrap
