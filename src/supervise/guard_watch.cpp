#include "supervise/guard_watch.hpp"

#include "sys/file.hpp"
#include "sys/manifest.hpp"

namespace sandtrap {

void GuardWatch::watch(sys::Poller& poller, const std::function<void(Error)>& on_failure) {
  const auto look = [this, on_failure] {
    if (auto checked = check(); !checked)
      on_failure(
          within("a mask that the host removed cannot be put back", checked.error()).value());
  };
  if (next_check_) poller.at(*next_check_, look);
  if (directories_ && directories_->fd() >= 0) poller.when_readable(directories_->fd(), look);
}

Result<> GuardWatch::check() {
  constexpr std::chrono::milliseconds kWithoutInotify(100);
  if (directories_) directories_->take_news();
  const auto before = std::exchange(files_, {});
  for (const Step& guard : plan_.guards) {
    const Step* bind = plan_.bind_beneath(guard.dest);
    if (bind == nullptr) continue;
    if (!directories_) directories_.emplace(sys::DirectoryWatch::kArrivals);
    const HostPath file = *bind->source() / guard.dest.relative_to(bind->dest);
    // The host may replace any directory on the way too.
    for (HostPath above = file; above != *bind->source();) {
      above = above.parent();
      if (const auto opened = sys::open_at(AT_FDCWD, above.str(), O_PATH | O_DIRECTORY))
        directories_->add(opened->get());
    }
    const auto status = sys::status_at(AT_FDCWD, file.str()).value_or(sys::FileStatus{});
    files_[file] = {status.st_ino, sys::changed_at(status)};
  }
  next_check_.reset();
  if (directories_ && directories_->fd() < 0) next_check_ = Clock::now() + kWithoutInotify;
  return files_ == before ? Result<>() : renewal_.restore_guards();
}

}  // namespace sandtrap
