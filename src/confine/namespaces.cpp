#include "confine/namespaces.hpp"

#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>

#include "plan/sandbox_plan.hpp"
#include "survey/kernel_text.hpp"
#include "sys/file.hpp"

namespace sandtrap {
namespace {

bool sees_only_cgroup_roots() {
  const auto cgroups = sys::read_if_regular(AT_FDCWD, "/proc/self/cgroup");
  return cgroups && is_at_root_of_every_hierarchy(*cgroups);
}

}  // namespace

std::uint64_t namespaces_of_init() {
  return CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS;
}

Result<> set_host_name() {
  return ensure(::sethostname(kHostName.data(), kHostName.size()), "set the host name");
}

Result<> enter_cgroup_namespace() {
  const auto entered = checked(::unshare(CLONE_NEWCGROUP), "create a cgroup namespace");
  // An enclosing sandtrap refuses this one namespace, and has already done what it would do.
  if (entered || (entered.error().errno_value == EPERM && sees_only_cgroup_roots())) return {};
  return Failure(entered.error());
}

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

Result<> enter_network(int network) {
  return ensure(::setns(network, CLONE_NEWNET), "enter the network namespace");
}

}  // namespace sandtrap
