#pragma once

#include <poll.h>

#include <functional>
#include <utility>
#include <vector>

#include "base/result.hpp"
#include "base/units.hpp"

namespace sandtrap::sys {

/// One turn of an event loop. Each part says afresh what it waits for, so no registration can
/// outlive the state that it was made for.
class Poller {
 public:
  using Handler = std::function<void()>;

  void when_readable(int fd, Handler handler) { watch(fd, POLLIN, std::move(handler)); }
  void when_writable(int fd, Handler handler) { watch(fd, POLLOUT, std::move(handler)); }
  void when_hung_up(int fd, Handler handler) { watch(fd, 0, std::move(handler)); }
  void at(Instant due, Handler handler) { timers_.emplace_back(due, std::move(handler)); }

  /// Waits until something is ready, then calls the handlers: descriptors first, in the order
  /// given.
  Result<> wait();

 private:
  void watch(int fd, short events, Handler handler);

  std::vector<pollfd> descriptors_;
  std::vector<Handler> handlers_;
  std::vector<std::pair<Instant, Handler>> timers_;
};

/// For a caller that would lose something by taking a failure for no.
Result<bool> check_readable(int fd);
bool is_readable(int fd);
bool becomes_readable(int fd, std::chrono::milliseconds timeout);
bool becomes_writable(int fd, std::chrono::milliseconds timeout);

}  // namespace sandtrap::sys
