#include "confine/namespaces.hpp"

#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>

#include "plan/plan.hpp"
#include "sys/file.hpp"

namespace sandtrap {
namespace {

/// Moves the calling thread into a new network namespace, and returns that namespace.
Result<Fd> make_network() {
  TRY(checked(::unshare(CLONE_NEWNET), "create a network namespace"));
  const Fd socket =
      TRY(checked_fd(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "create a socket"));
  ifreq loopback{};
  std::memcpy(loopback.ifr_name, "lo", sizeof "lo");
  loopback.ifr_flags = IFF_UP;
  TRY(checked(::ioctl(socket.get(), SIOCSIFFLAGS, &loopback), "bring up the loopback interface"));
  return checked_fd(::ioctl(socket.get(), SIOCGSKNS), "open the network namespace");
}

bool sees_only_cgroup_roots() {
  const auto cgroups = sys::read_if_regular(AT_FDCWD, "/proc/self/cgroup");
  return cgroups && std::ranges::all_of(split(trim(*cgroups), '\n'),
                                        [](std::string_view line) { return line.ends_with(":/"); });
}

}  // namespace

std::uint64_t namespaces_of_init() {
  return CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS;
}

Result<> set_host_name() {
  TRY(checked(::sethostname(kHostName.data(), kHostName.size()), "set the host name"));
  return {};
}

Result<> enter_cgroup_namespace() {
  const auto entered = checked(::unshare(CLONE_NEWCGROUP), "create a cgroup namespace");
  // An enclosing sandtrap refuses this one namespace, and has already done what it would do.
  if (entered || (entered.error().errno_value == EPERM && sees_only_cgroup_roots())) return {};
  return Failure(entered.error());
}

PendingNetwork::PendingNetwork() {
  // Not std::thread, whose thread frees memory and so pays for a malloc arena of its own.
  const auto body = [](void* self) -> void* {
    static_cast<PendingNetwork*>(self)->made_.emplace(make_network());
    return nullptr;
  };
  pthread_t thread{};
  if (::pthread_create(&thread, nullptr, body, this) == 0) thread_ = thread;
}

void PendingNetwork::join() {
  if (thread_) ::pthread_join(*thread_, nullptr);
  thread_.reset();
}

Result<> PendingNetwork::enter() {
  join();
  const Fd network = TRY(made_ ? std::move(*made_) : make_network());
  TRY(checked(::setns(network.get(), CLONE_NEWNET), "enter the network namespace"));
  return {};
}

}  // namespace sandtrap
