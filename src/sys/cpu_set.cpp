#include "sys/cpu_set.hpp"

#include <algorithm>
#include <climits>

namespace sandtrap::sys {
namespace {

std::size_t current_cpu() { return static_cast<std::size_t>(std::max(0, ::sched_getcpu())); }

}  // namespace

Result<CpuSet> CpuSet::of_self() {
  constexpr std::size_t kMostBlocks = 64;
  CpuSet set;
  while (::sched_getaffinity(0, set.bytes(), set.blocks_.data()) != 0) {
    if (errno != EINVAL || set.blocks_.size() == kMostBlocks) {
      return fail_with_errno(errno, "read the CPU affinity");
    }
    set.blocks_.resize(2 * set.blocks_.size());
  }
  return set;
}

std::size_t CpuSet::size() const {
  return static_cast<std::size_t>(CPU_COUNT_S(bytes(), blocks_.data()));
}

CpuSet CpuSet::without_current() const {
  CpuSet rest = *this;
  CPU_CLR_S(current_cpu(), bytes(), rest.blocks_.data());
  return rest;
}

CpuSet CpuSet::narrowed_to(std::size_t count) const {
  CpuSet narrowed = *this;
  const std::size_t slots = bytes() * CHAR_BIT;
  const std::size_t first = current_cpu();
  for (std::size_t step = 0; step < slots; ++step) {
    const std::size_t cpu = (first + step) % slots;
    if (!CPU_ISSET_S(cpu, bytes(), blocks_.data())) continue;
    if (count > 0) {
      --count;
    } else {
      CPU_CLR_S(cpu, bytes(), narrowed.blocks_.data());
    }
  }
  return narrowed;
}

Result<> CpuSet::apply_to(pid_t process) const {
  TRY(checked(::sched_setaffinity(process, bytes(), blocks_.data()), "set the CPU affinity"));
  return {};
}

}  // namespace sandtrap::sys
