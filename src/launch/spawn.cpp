#include "launch/spawn.hpp"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

namespace sandtrap {
namespace {

std::vector<char*> as_c_array(const Strings& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

/// Shared with the child, which borrows init's memory until it execs. That spares a copy of the
/// page tables, and lets it report a failure under any filter.
struct Attempt {
  const SpawnSettings& settings;
  const char* path;
  std::vector<char*> arguments;
  std::vector<char*> environment;
  const char* failed_step = nullptr;  ///< Null if it was the exec that failed.
  int errno_value = 0;
};

/// The step that failed, or null.
const char* prepare_child(const SpawnSettings& settings) {
  if (::setpgid(0, 0) != 0) return "create a process group";
  if (settings.terminal >= 0 && ::tcsetpgrp(settings.terminal, ::getpid()) != 0) {
    return "take the terminal";
  }
  if (::sigprocmask(SIG_SETMASK, &settings.signal_mask, nullptr) != 0) return "unblock signals";
  if (load_filter(settings.filter) < 0) return "load the seccomp filter";
  return nullptr;
}

int child_main(void* shared) {
  auto& attempt = *static_cast<Attempt*>(shared);
  attempt.failed_step = prepare_child(attempt.settings);
  if (attempt.failed_step == nullptr) {
    ::execve(attempt.path, attempt.arguments.data(), attempt.environment.data());
  }
  attempt.errno_value = errno;
  return 1;
}

struct Executed {
  pid_t pid;
  int errno_value;  ///< Zero on success.
};

Result<Executed> execute(const SpawnSettings& settings, const std::string& path,
                         const Strings& arguments) {
  Strings environment;
  for (const auto& [name, value] : settings.plan.environment) {
    environment.emplace_back(name).append("=").append(value);
  }
  Attempt attempt{settings, path.c_str(), as_c_array(arguments), as_c_array(environment)};
  alignas(16) std::array<char, 32768> stack;
  const pid_t pid = TRY(checked(
      ::clone(child_main, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | SIGCHLD, &attempt),
      "start the command"));
  if (attempt.errno_value != 0) ::waitpid(pid, nullptr, 0);
  if (attempt.failed_step != nullptr)
    return fail_with_errno(attempt.errno_value, attempt.failed_step);
  return Executed{pid, attempt.errno_value};
}

}  // namespace

Result<std::variant<pid_t, ExecFault>> spawn_command(const SpawnSettings& settings) {
  const Strings& command = settings.plan.command;
  const std::string path = find_program(command.front(), settings.plan.environment.at("PATH"));
  Executed executed = TRY(execute(settings, path, command));
  if (executed.errno_value == ENOEXEC && is_script_without_interpreter(path)) {
    Strings through_shell{"sh", path};
    through_shell.insert(through_shell.end(), command.begin() + 1, command.end());
    executed = TRY(execute(settings, "/bin/sh", through_shell));
  }
  if (executed.errno_value == 0) return executed.pid;
  return explain_exec_failure(command.front(), path, executed.errno_value);
}

}  // namespace sandtrap
