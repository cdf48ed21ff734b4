#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "session/keeper/job.hpp"
#include "session/store/database.hpp"
#include "supervise/supervised_sandbox.hpp"

namespace sandtrap {

/// A client, as its keeper sees it.
class ClientConnection {
 public:
  explicit ClientConnection(sys::Channel channel) : channel_(std::move(channel)) {}

  [[nodiscard]] const sys::Channel& channel() const { return channel_; }

  /// From a command or a file operation until its summary.
  [[nodiscard]] bool is_at_work() const { return is_at_work_; }
  void begin_work(HistoryEntry work);
  void end_work(int exit_code);
  [[nodiscard]] const HistoryEntry& work() const { return work_; }

  /// Quick work is written to the history once, when it ends. Other work also while it runs.
  [[nodiscard]] std::optional<Instant> history_due() const { return history_due_; }
  [[nodiscard]] std::optional<std::int64_t> history_id() const { return history_id_; }
  void note_history(std::optional<std::int64_t> id);

  /// For a command: its processes.
  void follow(std::shared_ptr<Job> job, Limit<Duration> cpu_time);
  /// The socket of its tools, which is removed when it ends.
  void own_socket(Fd directory, std::string name) {
    socket_ = {std::move(directory), std::move(name)};
  }

  void signal_all(int signal);
  void watch_cpu_time(sys::Poller& poller);

  void note(Denial denial) { denials_.add(std::move(denial)); }

  /// Ends the work, and tells the client how it went.
  void conclude(Summary summary);

  void dismiss() { channel_.close(); }
  [[nodiscard]] bool is_gone() const { return channel_.fd() < 0; }

 private:
  void check_cpu_time();

  sys::Channel channel_;
  bool is_at_work_ = false;
  HistoryEntry work_;
  std::optional<Instant> history_due_;
  std::optional<std::int64_t> history_id_;
  std::shared_ptr<Job> job_;
  std::pair<Fd, std::string> socket_;
  Denials denials_;

  Limit<Duration> cpu_time_;

  Duration cpu_used_{};
  Instant next_cpu_check_;
};

}  // namespace sandtrap
