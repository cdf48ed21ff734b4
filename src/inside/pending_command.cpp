#include "inside/pending_command.hpp"

#include "confine/identity.hpp"
#include "confine/limits.hpp"
#include "confine/namespaces.hpp"
#include "confine/proc.hpp"
#include "inside/execution.hpp"
#include "survey/diagnosis.hpp"
#include "sys/cpu_set.hpp"
#include "sys/process.hpp"

namespace sandtrap {
namespace {

// What init and the command's process say to each other.

struct RootStaged {
  static constexpr std::string_view kTag = "staged";
  sys::PassedFd proc;  ///< Unless the sandbox has none.
  sys::PassedFd scratch;
  SANDTRAP_FIELDS(proc, scratch)
};

struct Prepared {
  static constexpr std::string_view kTag = "prepared";
  sys::PassedFd network;  ///< Unless the sandbox has the host's.
  SANDTRAP_FIELDS(network)
};

struct Go {
  static constexpr std::string_view kTag = "go";
  SANDTRAP_FIELDS()
};

class CommandProcess {
 public:
  CommandProcess(const InitSettings& settings, const sys::Channel& init)
      : settings_(settings), plan_(settings.plan), init_(init) {}

  /// Returns only on failure, or in a session, which needs nothing but the preparation.
  Result<> run(int terminal) {
    // Init waits for this. If it has gone, that is the cause, and the supervisor sees it anyway.
    if (auto prepared = prepare(); !prepared) return init_.has_hung_up() ? Result<>() : prepared;
    const OnlyCommand* command = settings_.command;
    if (command != nullptr) TRY(confine_self(plan_, settings_.channel));
    if (plan_.broker) TRY(settings_.network.await_broker());
    if (!TRY(sys::receive<std::variant<Go>>(init_)) || command == nullptr) return {};
    return execute({command->plan, command->stdio, terminal, command->signal_mask, plan_.syscalls,
                    settings_.channel});
  }

 private:
  [[nodiscard]] Result<> prepare() const {
    const Fd network = plan_.network == NetworkMode::none
                           ? TRY(about(facility::kPrivilege, make_network()))
                           : Fd();
    if (plan_.broker) TRY(settings_.network.listen(network.get()));
    TRY(guard_proc_when_staged());
    return send(init_, Prepared{network.get()});
  }

  [[nodiscard]] Result<> guard_proc_when_staged() const {
    const auto [proc, scratch] = TRY(sys::expect<RootStaged>(init_, "init"));
    if (proc.get() < 0) return {};
    shrink_pid_space(proc.get(), plan_);
    auto guarded = guard_proc(proc.get(), scratch.get(), plan_.identity);
    if (!guarded) return within("at /proc", guarded.error());
    return {};
  }

  const InitSettings& settings_;
  const SandboxPlan& plan_;
  const sys::Channel& init_;
};

}  // namespace

Result<> confine_self(const SandboxPlan& plan, const sys::Channel& supervisor) {
  TRY(limit_self(plan.limits));
  TRY(empty_bounding_set());
  TRY(drop_privileges());
  return filter_must_wait(plan.syscalls) ? Result<>() : install_filter(plan.syscalls, supervisor);
}

Result<PendingCommand> PendingCommand::start(const InitSettings& settings, int terminal) {
  auto ends = TRY(sys::Channel::make_pair());
  const sys::CpuSet cpus = TRY(sys::CpuSet::of_self());
  const pid_t pid = TRY(sys::fork_and_run([&] {
    ends.first.close();
    const auto done = CommandProcess(settings, ends.second).run(terminal);
    return done ? 0 : report_not_started(settings.channel, done.error());
  }));
  // A scheduler that sees little load keeps both on one processor, where they would take turns.
  std::optional<sys::CpuSet> final_cpus;
  if (cpus.without_current().apply_to(pid)) final_cpus = cpus;
  if (const auto count = settings.plan.limits.affinity; count && *count < cpus.size()) {
    final_cpus = cpus.narrowed_to(*count);
  }
  TRY(checked(::setpgid(pid, pid), "create a process group"));
  if (terminal >= 0) {
    TRY(checked(::tcsetpgrp(terminal, pid), "give the command the terminal"));
  }
  return PendingCommand(pid, std::move(ends.first), std::move(final_cpus),
                        settings.command == nullptr);
}

Result<> PendingCommand::have_proc_guarded(int proc, int scratch) const {
  return send(channel_, RootStaged{proc, scratch});
}

Result<> PendingCommand::await_preparation() {
  if (prepared_) return {};
  const auto [network] = TRY(sys::expect<Prepared>(channel_, "the command's process"));
  // Or /proc/1/net would show the host's connections.
  if (network.get() >= 0) TRY(enter_network(network.get()));
  if (cpus_) TRY(cpus_->apply_to(cpus_are_inits_ ? 0 : pid_));
  prepared_ = true;
  return {};
}

Result<> PendingCommand::release() const { return send(channel_, Go{}); }

}  // namespace sandtrap
