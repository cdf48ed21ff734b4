#include "sys/poller.hpp"

#include <algorithm>

namespace sandtrap::sys {

void Poller::watch(int fd, short events, Handler handler) {
  descriptors_.push_back({fd, events, 0});
  handlers_.push_back(std::move(handler));
}

Result<> Poller::wait() {
  Instant first_due = Instant::max();
  for (const auto& [due, handler] : timers_) first_due = std::min(first_due, due);
  const Duration left = std::max(Duration::zero(), first_due - Clock::now());
  const timespec timeout{.tv_sec = left / std::chrono::seconds(1),
                         .tv_nsec = (left % std::chrono::seconds(1)).count()};

  if (::ppoll(descriptors_.data(), descriptors_.size(), timers_.empty() ? nullptr : &timeout,
              nullptr) < 0) {
    if (errno == EINTR) return {};
    return fail_with_errno(errno, "wait for events");
  }
  for (std::size_t i = 0; i < descriptors_.size(); ++i) {
    if (descriptors_[i].revents != 0) handlers_[i]();
  }
  for (const auto& [due, handler] : timers_) {
    if (due <= Clock::now()) handler();
  }
  return {};
}

Result<bool> check_readable(int fd) {
  pollfd state{fd, POLLIN, 0};
  int ready = ::poll(&state, 1, 0);
  while (ready < 0 && (errno == EINTR || errno == ENOMEM)) ready = ::poll(&state, 1, 0);
  return TRY(checked(ready, "poll a descriptor")) > 0;
}

bool is_readable(int fd) { return check_readable(fd).value_or(false); }

bool becomes_readable(int fd, std::chrono::milliseconds timeout) {
  pollfd state{fd, POLLIN, 0};
  return ::poll(&state, 1, static_cast<int>(timeout.count())) > 0;
}

bool becomes_writable(int fd, std::chrono::milliseconds timeout) {
  pollfd state{fd, POLLOUT, 0};
  return ::poll(&state, 1, static_cast<int>(timeout.count())) != 0;
}

}  // namespace sandtrap::sys
