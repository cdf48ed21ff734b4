#include "session/keeper/client_connection.hpp"

#include <csignal>

namespace sandtrap {

void ClientConnection::begin_work(HistoryEntry work) {
  is_at_work_ = true;
  work_ = std::move(work);
  work_.started = timestamp_now();
  history_due_ = Clock::now() + std::chrono::milliseconds(20);
}

void ClientConnection::end_work(int exit_code) {
  work_.ended = timestamp_now();
  work_.exit_code = exit_code;
}

void ClientConnection::note_history(std::optional<std::int64_t> id) {
  history_id_ = id;
  history_due_.reset();
}

void ClientConnection::follow(std::shared_ptr<Job> job, Limit<Duration> cpu_time) {
  job_ = std::move(job);
  cpu_time_ = cpu_time;
  if (cpu_time) next_cpu_check_ = Clock::now() + time_to_use(*cpu_time);
}

void ClientConnection::signal_all(int signal) {
  if (job_) job_->signal_all(signal);
}

void ClientConnection::watch_cpu_time(sys::Poller& poller) {
  if (is_at_work_ && cpu_time_ && cpu_used_ < *cpu_time_)
    poller.at(next_cpu_check_, [this] { check_cpu_time(); });
}

void ClientConnection::check_cpu_time() {
  if (!is_at_work_ || !cpu_time_ || !job_) return;
  cpu_used_ = job_->cpu_used();
  next_cpu_check_ = Clock::now() + std::min<Duration>(std::chrono::milliseconds(100),
                                                      time_to_use(*cpu_time_ - cpu_used_));
  if (cpu_used_ >= *cpu_time_) signal_all(SIGKILL);
}

void ClientConnection::conclude(Summary summary) {
  is_at_work_ = false;
  if (socket_.first) ::unlinkat(socket_.first.get(), socket_.second.c_str(), 0);
  if (cpu_time_ && cpu_used_ >= *cpu_time_) summary.fatal_limit = LimitKind::cpu_time;
  summary.usage.cpu = cpu_used_;
  summary.denied = denials_.list();
  // The client would wait for it for ever.
  if (!send(channel_, summary)) dismiss();
}

}  // namespace sandtrap
