#pragma once

#include <cstdint>
#include <optional>

#include "launch/cpu_meter.hpp"
#include "launch/enclosure.hpp"
#include "session/database.hpp"

namespace sandtrap {

/// A client, as its keeper sees it.
class Visitor {
 public:
  explicit Visitor(sys::Channel channel) : channel_(std::move(channel)) {}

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

  /// Its leader has been forked. `sandbox` holds all the processes.
  void on_spawned(const ProcessTable& sandbox, pid_t leader, Limit<Duration> cpu_time);

  /// Signals the command's processes, as soon as there are any.
  void signal_all(int signal);
  void watch_cpu_time(sys::Poller& poller);

  void note(Denial denial) { denials_.add(std::move(denial)); }

  /// Ends the work, and tells the client how it went.
  void conclude(Enclosure::Summary summary);

  void dismiss() { channel_.close(); }
  [[nodiscard]] bool is_gone() const { return channel_.fd() < 0; }

 private:
  void check_cpu_time();

  sys::Channel channel_;
  bool is_at_work_ = false;
  HistoryEntry work_;
  std::optional<Instant> history_due_;
  std::optional<std::int64_t> history_id_;
  std::optional<ProcessTable> processes_;
  std::optional<int> pending_signal_;
  Denials denials_;

  Limit<Duration> cpu_time_;
  CpuMeter cpu_meter_;
  Duration cpu_used_{};
  Instant next_cpu_check_;
};

}  // namespace sandtrap
