#pragma once

#include <csignal>

#include "mcp/job.hpp"
#include "sys/poller.hpp"
#include "sys/process.hpp"

namespace sandtrap::mcp {

/// The sandtrap that does a job. It dies with this object or this process, and a session ends a
/// command whose client has died.
class JobProcess {
 public:
  static Result<JobProcess> start(const Job& job, const sigset_t& signal_mask);

  void watch(sys::Poller& poller);
  [[nodiscard]] bool is_over() const {
    return end_.is_cut || (!output_ && !errors_ && has_exited_);
  }
  JobEnd finish();

 private:
  JobProcess(sys::Child child, Fd output, Fd errors, const Job& job)
      : child_(std::move(child)),
        output_(std::move(output)),
        errors_(std::move(errors)),
        keep_(job.keep) {}

  void take_output();

  sys::Child child_;
  Fd output_;
  Fd errors_;
  std::size_t keep_;
  bool has_exited_ = false;
  JobEnd end_;
};

/// What one read gives. Nothing means the end, or an error.
std::optional<std::string> read_piece(int fd);

}  // namespace sandtrap::mcp
