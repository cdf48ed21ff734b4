#include "launch/command.hpp"

#include <tuple>

#include "confine/identity.hpp"
#include "confine/limits.hpp"
#include "confine/namespaces.hpp"
#include "confine/proc.hpp"
#include "confine/seccomp.hpp"
#include "host/diagnosis.hpp"
#include "launch/messages.hpp"
#include "launch/outcome.hpp"
#include "launch/program.hpp"
#include "network/broker.hpp"
#include "sys/cpu_set.hpp"
#include "sys/process.hpp"

namespace sandtrap {
namespace {

std::vector<char*> as_c_array(const Strings& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

Result<> enter_directory(const SandboxPath& directory) {
  if (::chdir(directory.c_str()) == 0) return {};
  Failure failure =
      fail_with_errno(errno, formatted("start in {}", directory), ErrorCode::invalid_path);
  failure.value().hint = "name a directory that the sandbox sees with --chdir";
  return failure;
}

class CommandProcess {
 public:
  CommandProcess(const CommandSettings& settings, const sys::Channel& init)
      : settings_(settings), plan_(settings.plan), init_(init) {
    for (const auto& [name, value] : plan_.environment) {
      environment_.emplace_back(name).append("=").append(value);
    }
  }

  /// Returns only on failure.
  Result<> run() {
    // A policy may deny any call, also one that is still needed here.
    const bool filter_must_wait = !plan_.syscalls.deny.empty();
    const Fd network = plan_.network == NetworkMode::none
                           ? TRY(about(facility::kPrivilege, make_network()))
                           : Fd();
    if (plan_.broker) TRY(listen_in_sandbox(*plan_.broker, network.get(), *settings_.broker));
    TRY(guard_proc_when_staged());
    TRY(init_.send("prepared", network ? std::vector{network.get()} : std::vector<int>()));
    TRY(limit_self(plan_.limits));
    TRY(empty_bounding_set());
    TRY(drop_privileges());
    if (!filter_must_wait) TRY(install_filter());

    if (plan_.broker) TRY(await_broker(*settings_.broker));
    if (!TRY(init_.receive())) return {};
    TRY(install_streams(settings_.streams, settings_.terminal));
    TRY(enter_directory(plan_.directory));
    const std::string& name = plan_.command.front();
    const std::string path = find_program(name, plan_.environment.at("PATH"));
    TRY(checked(::sigprocmask(SIG_SETMASK, &settings_.signal_mask, nullptr), "unblock signals"));
    if (filter_must_wait) TRY(install_filter());
    return Failure(explain_exec_failure(name, path, execute(path)));
  }

 private:
  [[nodiscard]] Result<> guard_proc_when_staged() const {
    const auto staged = TRY(init_.receive());
    if (!staged) return fail_with_errno(ESRCH, "reach init");
    if (staged->descriptors.empty()) return {};
    shrink_pid_space(staged->descriptors.at(0).get(), plan_);
    auto guarded = guard_proc(staged->descriptors.at(0).get(), staged->descriptors.at(1).get(),
                              plan_.identity);
    if (!guarded) return within("at /proc", guarded.error());
    return {};
  }

  [[nodiscard]] Result<> install_filter() const {
    const Fd listener = TRY(filter_syscalls(plan_.syscalls));
    if (!listener) return {};
    return send(settings_.supervisor, {Report::Kind::listener}, {listener.get()});
  }

  /// Returns the reason for its failure.
  [[nodiscard]] int execute(const std::string& path) const {
    const auto environment = as_c_array(environment_);
    ::execve(path.c_str(), as_c_array(plan_.command).data(), environment.data());
    const int reason = errno;
    if (reason != ENOEXEC || !is_script_without_interpreter(path)) return reason;
    Strings through_shell{"sh", path};
    through_shell.insert(through_shell.end(), plan_.command.begin() + 1, plan_.command.end());
    ::execve("/bin/sh", as_c_array(through_shell).data(), environment.data());
    return reason;
  }

  const CommandSettings& settings_;
  const Plan& plan_;
  const sys::Channel& init_;
  Strings environment_;
};

}  // namespace

Result<PendingCommand> PendingCommand::start(const CommandSettings& settings) {
  auto ends = TRY(sys::Channel::make_pair());
  const sys::CpuSet cpus = TRY(sys::CpuSet::of_self());
  const pid_t pid = TRY(sys::fork_and_run([&] {
    ends.first.close();
    if (const auto failed = CommandProcess(settings, ends.second).run(); !failed) {
      std::ignore = send(settings.supervisor, {Report::Kind::not_started, 0, failed.error()});
    }
    return exit_status::kNotExecutable;
  }));
  // A scheduler that sees little load keeps both on one processor, where they would take turns.
  std::optional<sys::CpuSet> final_cpus;
  if (cpus.without_current().apply_to(pid)) final_cpus = cpus;
  if (const auto count = settings.plan.limits.affinity; count && *count < cpus.size()) {
    final_cpus = cpus.narrowed_to(*count);
  }
  TRY(checked(::setpgid(pid, pid), "create a process group"));
  if (settings.terminal >= 0) {
    TRY(checked(::tcsetpgrp(settings.terminal, pid), "give the command the terminal"));
  }
  return PendingCommand(pid, std::move(ends.first), std::move(final_cpus));
}

Result<> PendingCommand::have_proc_guarded(int proc, int scratch) const {
  return channel_.send("staged", proc < 0 ? std::vector<int>() : std::vector{proc, scratch});
}

Result<> PendingCommand::await_preparation() {
  if (prepared_) return {};
  const auto packet = TRY(channel_.receive());
  if (!packet) return fail_with_errno(ESRCH, "confine the command");
  // Or /proc/1/net would show the host's connections.
  for (const Fd& network : packet->descriptors) TRY(enter_network(network.get()));
  if (cpus_) TRY(cpus_->apply_to(pid_));
  prepared_ = true;
  return {};
}

Result<> PendingCommand::release() const { return channel_.send("go"); }

}  // namespace sandtrap
