#include "supervise/syscall_listener.hpp"

#include <linux/seccomp.h>
#include <sys/ioctl.h>

namespace sandtrap {

void SyscallListener::watch(sys::Poller& poller) {
  listeners_.remove_if([](const Fd& listener) { return !listener; });
  for (Fd& listener : listeners_) poller.when_readable(listener.get(), [&] { answer(listener); });
}

void SyscallListener::answer(Fd& listener) {
  // Receiving would block where the caller has been interrupted, or the last process has ended.
  pollfd state{listener.get(), POLLIN, 0};
  ::poll(&state, 1, 0);
  if ((state.revents & POLLHUP) != 0) listener.close();
  seccomp_notif call{};
  if (state.revents != POLLIN || ::ioctl(listener.get(), SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) {
    return;
  }
  if (rules_.empty()) rules_ = syscall_rules(plan_);
  seccomp_notif_resp response{
      .id = call.id, .val = 0, .error = -errno_for(rules_, call.data), .flags = 0};
  ::ioctl(listener.get(), SECCOMP_IOCTL_NOTIF_SEND, &response);

  auto known = explained_.find(call.data.nr);
  if (known == explained_.end()) {
    known = explained_.emplace(call.data.nr, explain_refusal(plan_, call.data)).first;
  }
  denials_.add({Denial::Kind::syscall, known->second.name, known->second.hint});
}

}  // namespace sandtrap
