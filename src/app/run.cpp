#include "app/run.hpp"

#include "app/hints.hpp"
#include "launch/launch.hpp"

namespace sandtrap {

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
  Plan plan = TRY(make_plan(policy, facts, invocation));
  if (disk_layer) TRY(disk_layer->give_to(facts.actor.uid, facts.actor.gid));
  const bool refused = !facts.workspace && policy.workspace_mode != WorkspaceMode::empty;
  return PreparedRun{std::move(facts), std::move(plan), refused, std::move(disk_layer)};
}

Outcome execute_run(const PreparedRun& run) {
  Outcome outcome = launch(run.plan);
  if (outcome.error && outcome.error->hint.empty()) {
    const ErrorCode code = outcome.error->code;
    if (code == ErrorCode::command_not_found || code == ErrorCode::not_executable) {
      outcome.error->hint = hint_for_program(run, outcome.error->subject, code);
    }
  }
  return outcome;
}

}  // namespace sandtrap
