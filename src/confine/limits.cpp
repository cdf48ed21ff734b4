#include "confine/limits.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <tuple>

#include "survey/kernel_text.hpp"
#include "sys/file.hpp"

namespace sandtrap {
namespace {

// With huge pages, memory fills so fast that sampling overshoots by hundreds of megabytes.
constexpr Bytes kSmallMemory{std::uint64_t{2} << 30U};

/// Before Linux 6.14 the file is there too, and a write to it changes the whole machine's value. No
/// probe is safe, so this is the one place where a version decides.
bool pid_max_is_per_namespace() {
  utsname kernel{};
  return ::uname(&kernel) == 0 && kernel_version_in(kernel.release) >= std::pair(6, 14);
}

}  // namespace

Result<> limit_self(const SandboxLimits& limits) {
  if (limits.cgroup) return {};
  if (limits.memory && *limits.memory < kSmallMemory) {
    TRY(checked(::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0), "turn off huge pages"));
  }
  if (const auto tasks = limits.tasks) {
    rlimit bound{};
    TRY(checked(::getrlimit(RLIMIT_NPROC, &bound), "read the limit on processes"));
    bound.rlim_max = std::min<rlim_t>(bound.rlim_max, tasks->value);
    bound.rlim_cur = std::min(bound.rlim_cur, bound.rlim_max);
    TRY(checked(::setrlimit(RLIMIT_NPROC, &bound), "limit the number of processes"));
  }
  return {};
}

void shrink_pid_space(int proc, const SandboxPlan& plan) {
  const auto tasks = plan.limits.tasks;
  if (!tasks || plan.limits.cgroup || plan.identity.host_uid != 0 || !pid_max_is_per_namespace()) {
    return;
  }
  // Once past this number, the kernel never goes back below it. Init is there, and a single
  // run's command.
  constexpr std::uint32_t kFirstRecycled = 300;
  const std::uint32_t to_come =
      std::max(1U, tasks->value - (plan.lifetime == Lifetime::session ? 1 : 2));
  std::ignore = sys::write_to(proc, "sys/kernel/pid_max", std::to_string(kFirstRecycled + to_come));
  std::ignore = sys::write_to(proc, "sys/kernel/ns_last_pid", std::to_string(kFirstRecycled - 1));
}

bool kernel_bounds_forks(const SandboxPlan& plan) {
  return plan.limits.cgroup || plan.identity.host_uid != 0 ||
         (pid_max_is_per_namespace() && std::ranges::any_of(plan.steps, &Step::is<step::Proc>));
}

}  // namespace sandtrap
