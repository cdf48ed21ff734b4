#include "sys/priority_boost.hpp"

#include <sched.h>
#include <sys/resource.h>

namespace sandtrap::sys {
namespace {

bool set_policy(int policy, int priority) {
  const sched_param parameters{priority};
  return ::sched_setscheduler(0, policy, &parameters) == 0;
}

}  // namespace

PriorityBoost::PriorityBoost()
    : nice_(::getpriority(PRIO_PROCESS, 0)),
      is_real_time_(::sched_getscheduler(0) == SCHED_OTHER && set_policy(SCHED_FIFO, 1)),
      is_reniced_(!is_real_time_ && ::setpriority(PRIO_PROCESS, 0, PRIO_MIN) == 0) {}

PriorityBoost::~PriorityBoost() {
  if (is_real_time_) set_policy(SCHED_OTHER, 0);
  if (is_reniced_) ::setpriority(PRIO_PROCESS, 0, nice_);
}

}  // namespace sandtrap::sys
