#include "session/keeper/job.hpp"

#include <csignal>

namespace sandtrap {

void LedJob::on_spawned(const ProcessTable& sandbox, pid_t leader) {
  auto processes = sandbox.part_beneath(leader);
  if (!processes || leader == 0) return;
  processes_ = std::move(*processes);
  if (!pending_signal_) return;
  // It may not have started the command yet.
  if (*pending_signal_ == SIGKILL) processes_->signal_root(SIGSTOP);
  processes_->signal_descendants(*pending_signal_);
  if (*pending_signal_ == SIGKILL) processes_->signal_root(SIGKILL);
}

void LedJob::signal_all(int signal) {
  if (!processes_) {
    if (pending_signal_ != SIGKILL) pending_signal_ = signal;
    return;
  }
  // A leader that left with its command would let go of the processes that are still to be found.
  processes_->signal_root(SIGSTOP);
  const bool found_any = processes_->signal_descendants(signal);
  processes_->signal_root(found_any || signal != SIGKILL ? SIGCONT : SIGKILL);
}

Duration LedJob::cpu_used() {
  return processes_ ? cpu_meter_.measure(processes_->sample()) : Duration();
}

}  // namespace sandtrap
