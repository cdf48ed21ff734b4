#include "sys/cpu_set.hpp"

#include <algorithm>
#include <climits>

namespace sandtrap::sys {
namespace {

std::size_t current_cpu() { return static_cast<std::size_t>(std::max(0, ::sched_getcpu())); }

}  // namespace

Result<CpuSet> CpuSet::of_self() {
  CpuSet set;
  TRY(checked(::sched_getaffinity(0, kBytes, set.blocks_.data()), "read the CPU affinity"));
  return set;
}

std::size_t CpuSet::size() const {
  return static_cast<std::size_t>(CPU_COUNT_S(kBytes, blocks_.data()));
}

CpuSet CpuSet::without_current() const {
  CpuSet rest = *this;
  CPU_CLR_S(current_cpu(), kBytes, rest.blocks_.data());
  return rest;
}

CpuSet CpuSet::narrowed_to(std::size_t count) const {
  CpuSet narrowed = *this;
  const std::size_t slots = kBytes * CHAR_BIT;
  const std::size_t first = current_cpu();
  std::size_t seen = 0;
  for (std::size_t step = 0; step < slots; ++step) {
    const std::size_t cpu = (first + step) % slots;
    if (CPU_ISSET_S(cpu, kBytes, blocks_.data()) && ++seen > count)
      CPU_CLR_S(cpu, kBytes, narrowed.blocks_.data());
  }
  return narrowed;
}

Result<> CpuSet::apply_to(pid_t process) const {
  return ensure(::sched_setaffinity(process, kBytes, blocks_.data()), "set the CPU affinity");
}

}  // namespace sandtrap::sys
