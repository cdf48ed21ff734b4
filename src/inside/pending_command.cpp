#include "inside/pending_command.hpp"

#include "confine/identity.hpp"
#include "confine/limits.hpp"
#include "confine/namespaces.hpp"
#include "confine/proc.hpp"
#include "inside/execution.hpp"
#include "network/broker.hpp"
#include "survey/diagnosis.hpp"
#include "sys/cpu_set.hpp"
#include "sys/process.hpp"

namespace sandtrap {
namespace {

class CommandProcess {
 public:
  CommandProcess(const CommandSettings& settings, const sys::Channel& init)
      : settings_(settings), plan_(settings.plan), init_(init) {}

  /// Returns only on failure, or in a session, which needs nothing but the preparation.
  Result<> run() {
    // Init waits for this. If it has gone, that is the cause, and the supervisor sees it anyway.
    if (auto prepared = prepare(); !prepared) return init_.has_hung_up() ? Result<>() : prepared;
    if (!plan_.limits.in_session) TRY(confine_self(plan_, settings_.supervisor));

    if (plan_.broker) TRY(await_broker(*settings_.broker));
    if (!TRY(init_.receive()) || plan_.limits.in_session) return {};
    return execute({plan_.command, plan_.environment, plan_.directory, settings_.streams,
                    settings_.attached, settings_.terminal, settings_.signal_mask, plan_.syscalls,
                    settings_.supervisor});
  }

 private:
  [[nodiscard]] Result<> prepare() const {
    const Fd network = plan_.network == NetworkMode::none
                           ? TRY(about(facility::kPrivilege, make_network()))
                           : Fd();
    if (plan_.broker) TRY(listen_in_sandbox(*plan_.broker, network.get(), *settings_.broker));
    TRY(guard_proc_when_staged());
    return init_.send("prepared", network ? std::vector{network.get()} : std::vector<int>());
  }

  [[nodiscard]] Result<> guard_proc_when_staged() const {
    const auto staged = TRY(init_.receive());
    if (!staged) return fail_with_errno(ESRCH, "reach init");
    if (staged->descriptors.empty()) return {};
    TRY(shrink_pid_space(staged->descriptors.at(0).get(), plan_));
    auto guarded = guard_proc(staged->descriptors.at(0).get(), staged->descriptors.at(1).get(),
                              plan_.identity);
    if (!guarded) return within("at /proc", guarded.error());
    return {};
  }

  const CommandSettings& settings_;
  const Plan& plan_;
  const sys::Channel& init_;
};

}  // namespace

Result<> confine_self(const Plan& plan, const sys::Channel& supervisor) {
  TRY(limit_self(plan.limits));
  TRY(empty_bounding_set());
  TRY(drop_privileges());
  return filter_must_wait(plan.syscalls) ? Result<>() : install_filter(plan.syscalls, supervisor);
}

Result<PendingCommand> PendingCommand::start(const CommandSettings& settings) {
  auto ends = TRY(sys::Channel::make_pair());
  const sys::CpuSet cpus = TRY(sys::CpuSet::of_self());
  const pid_t pid = TRY(sys::fork_and_run([&] {
    ends.first.close();
    const auto done = CommandProcess(settings, ends.second).run();
    return done ? 0 : report_not_started(settings.supervisor, done.error());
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
  return PendingCommand(pid, std::move(ends.first), std::move(final_cpus),
                        settings.plan.limits.in_session);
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
  if (cpus_) TRY(cpus_->apply_to(cpus_are_inits_ ? 0 : pid_));
  prepared_ = true;
  return {};
}

Result<> PendingCommand::release() const { return channel_.send("go"); }

}  // namespace sandtrap
