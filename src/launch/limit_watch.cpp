#include "launch/limit_watch.hpp"

#include <sys/vfs.h>

#include <csignal>
#include <ctime>

#include "sys/file.hpp"
#include "sys/tree.hpp"

namespace sandtrap {
namespace {

using namespace std::chrono_literals;

constexpr Duration kDiskSampleInterval = 100ms;

/// A supervisor that was stopped along with its job must still act on the deadline.
std::optional<timer_t> continue_self_after(Duration delay) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGCONT;
  timer_t timer{};
  if (::timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) return std::nullopt;
  const itimerspec once{.it_interval = {}, .it_value = {delay / 1s, (delay % 1s).count()}};
  ::timer_settime(timer, 0, &once, nullptr);
  return timer;
}

}  // namespace

LimitWatch::LimitWatch(const Plan& plan, Instant start, std::function<void(LimitKind)> end_run)
    : plan_(plan), end_run_(std::move(end_run)), next_disk_sample_(start + kDiskSampleInterval) {
  if (!plan.limits.timeout) return;
  deadline_ = start + *plan.limits.timeout;
  wake_up_ = continue_self_after(*plan.limits.timeout);
}

LimitWatch::~LimitWatch() {
  if (wake_up_) ::timer_delete(*wake_up_);
}

void LimitWatch::watch(sys::Poller& poller) {
  if (deadline_) poller.at(*deadline_, [this] { end_run_(LimitKind::timeout); });
  if (plan_.limits.disk && scratch_) poller.at(next_disk_sample_, [this] { sample_disk(); });
}

void LimitWatch::sample_disk() {
  const Instant begun = Clock::now();
  struct statfs space {};
  if (!plan_.limits.disk || ::fstatfs(scratch_.get(), &space) != 0) return;
  disk_was_full_ = disk_was_full_ || space.f_bavail == 0 || space.f_ffree == 0;

  if (plan_.disk_layer) {
    const auto layer = sys::open_at(AT_FDCWD, plan_.disk_layer->str(), O_PATH);
    const std::uint64_t on_disk = layer ? sys::measure_tree(layer->get()).count : 0;
    const auto on_tmpfs =
        (space.f_blocks - space.f_bfree) * static_cast<std::uint64_t>(space.f_bsize);
    if (on_disk + on_tmpfs > plan_.limits.disk->count && !disk_was_full_) end_run_(LimitKind::disk);
  }
  // A large layer is walked less often, so that walking stays a small part of the time.
  const Instant now = Clock::now();
  next_disk_sample_ = now + std::max(kDiskSampleInterval, 10 * (now - begun));
}

std::optional<LimitKind> LimitWatch::outlived_limit() {
  end_run_ = [this](LimitKind) { disk_was_full_ = true; };
  sample_disk();
  return disk_was_full_ ? std::optional(LimitKind::disk) : std::nullopt;
}

}  // namespace sandtrap
