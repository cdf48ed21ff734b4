#include "app/run.hpp"

#include "app/hints.hpp"
#include "host/diagnosis.hpp"
#include "launch/launch.hpp"

namespace sandtrap {
namespace {

Result<Cgroup> acquire_cgroup(const Policy& policy, const HostFacts& facts) {
  if (policy.enforce == Enforce::supervisor) {
    return fail(ErrorCode::invalid_value, "--enforce supervisor rules a cgroup out",
                "leave it out");
  }
  const LimitPlan limits = plan_limits(policy, facts, {});
  return Cgroup::acquire(facts.caller,
                         {limits.memory, limits.tasks(), limits.cpus, limits.cpu_weight});
}

/// Fails where the caller chose something that the supervisor cannot stand in for.
Result<> insist_on_cgroup(const Policy& policy, const Caller& caller,
                          const Result<Cgroup>& cgroup) {
  const bool insists = policy.enforce == Enforce::cgroup;
  if (cgroup) {
    if (cgroup->controls_cpu() || !(policy.cpu_weight || (insists && policy.cpus))) return {};
    return fail(ErrorCode::unsupported_host,
                formatted("{} needs the cpu controller, which {} does not hand down",
                          policy.cpu_weight ? "--cpu-weight" : "--cpus", cgroup->path().parent()),
                "have it delegated, as with Delegate=cpu memory pids in user@.service");
  }
  if (insists) return within("--enforce cgroup", cgroup.error());
  if (policy.cpu_weight) return within("--cpu-weight needs a cgroup", cgroup.error());
  if (policy.enforce == Enforce::automatic && caller.environment.get(kCgroupVariable)) {
    return Failure(cgroup.error());
  }
  return {};
}

}  // namespace

Result<PreparedRun> prepare_run(const Caller& caller, const PolicyRequest& request,
                                const Invocation& invocation) {
  const LoadedPolicy loaded = TRY(load_policy(caller, request));
  const Policy& policy = loaded.policy;

  // Before the survey, so that the directory that it may create is masked like the others.
  LayerStore layers{tmpfs_can_hold_overlay(), std::nullopt};
  std::optional<DiskLayer> disk_layer = layers.on_tmpfs ? std::nullopt : DiskLayer::create(caller);
  if (disk_layer) layers.on_disk = disk_layer->path();

  const std::string program = invocation.command.empty()
                                  ? std::string(caller.environment.get("SHELL").value_or("sh"))
                                  : invocation.command.front();
  HostFacts facts = TRY(survey_host(caller, {policy, loaded.files, program, layers}));
  Result<Cgroup> cgroup = acquire_cgroup(policy, facts);
  TRY(insist_on_cgroup(policy, caller, cgroup));
  if (cgroup) facts.cgroup = {cgroup->path(), cgroup->controls_cpu()};
  Plan plan = TRY(make_plan(policy, facts, invocation));
  if (disk_layer) TRY(disk_layer->give_to(facts.actor.uid, facts.actor.gid));
  const bool refused = !facts.workspace && policy.workspace_mode != WorkspaceMode::empty;
  return PreparedRun{std::move(facts), std::move(plan), refused, std::move(disk_layer),
                     std::move(cgroup)};
}

Outcome execute_run(const PreparedRun& run) {
  Outcome outcome = launch(run.plan, run.cgroup ? &*run.cgroup : nullptr);
  if (outcome.error && may_be_the_hosts_fault(*outcome.error)) {
    outcome.error = diagnose(*outcome.error, read_kernel_facts());
  }
  if (outcome.error && outcome.error->hint.empty()) {
    const ErrorCode code = outcome.error->code;
    if (code == ErrorCode::command_not_found || code == ErrorCode::not_executable) {
      outcome.error->hint = hint_for_program(run, outcome.error->subject, code);
    }
  }
  return outcome;
}

}  // namespace sandtrap
