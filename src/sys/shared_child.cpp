#include "sys/shared_child.hpp"

#include <sched.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <memory>

namespace sandtrap::sys {
namespace {

int call_body(void* body) noexcept { return (*static_cast<const std::function<int()>*>(body))(); }

Result<pid_t> run_sharing(int also_shared, const std::function<int()>& body) {
  constexpr std::size_t kStackSize = std::size_t{96} << 10U;
  // Not cleared, so that only the pages in use are touched.
  const auto stack = std::make_unique_for_overwrite<
      std::array<std::max_align_t, kStackSize / sizeof(std::max_align_t)>>();
  return checked(::clone(call_body, stack->end(), CLONE_VM | CLONE_VFORK | SIGCHLD | also_shared,
                         const_cast<std::function<int()>*>(&body)),
                 "start a process");
}

}  // namespace

Result<> run_in_shared_child(const std::function<Result<>()>& task) {
  Result<> result = fail(ErrorCode::setup_failed, "a helper process was killed");
  const pid_t pid = TRY(run_sharing(CLONE_FILES, [&] {
    result = task();
    return 0;
  }));
  ::waitpid(pid, nullptr, 0);
  return result;
}

Result<pid_t> spawn(const std::function<int()>& body) { return run_sharing(0, body); }

}  // namespace sandtrap::sys
