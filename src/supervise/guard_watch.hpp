#pragma once

#include <map>
#include <optional>

#include "confine/renewal.hpp"
#include "sys/directory_watch.hpp"
#include "sys/poller.hpp"

namespace sandtrap {

/// Puts a guard back as soon as the host replaces the file beneath it, as an editor does in saving.
class GuardWatch {
 public:
  GuardWatch(const SandboxPlan& plan, Renewal& renewal) : plan_(plan), renewal_(renewal) {}

  /// `on_failure` must end the sandbox, since a secret may lie open.
  void watch(sys::Poller& poller, const std::function<void(Error)>& on_failure);

  /// To call when the plan has other guards.
  void restart() { next_check_ = Clock::now(); }

 private:
  Result<> check();

  const SandboxPlan& plan_;
  Renewal& renewal_;
  std::optional<sys::DirectoryWatch> directories_;
  std::map<HostPath, std::pair<ino_t, std::int64_t>> files_;  ///< The inode and ctime last seen.
  /// Closing an inotify instance takes milliseconds, which a short run should not pay.
  std::optional<Instant> next_check_ = Clock::now() + std::chrono::milliseconds(20);
};

}  // namespace sandtrap
