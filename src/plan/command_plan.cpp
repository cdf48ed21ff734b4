#include "plan/command_plan.hpp"

#include "plan/user.hpp"

namespace sandtrap {

CommandPlan plan_command(const SandboxOutline& sandbox, const Policy& policy, const Caller& caller,
                         const Invocation& invocation) {
  constexpr Bytes kCapturedOutput{1U << 20U};
  const WorkspacePlan& workspace = sandbox.workspace;
  const bool is_within = workspace.directory && workspace.directory->contains(caller.directory);
  CommandPlan plan{
      .words = invocation.words.empty() ? Strings{sandbox.shell.str()} : invocation.words,
      .environment = sandbox.environment,
      .directory = (is_within ? same_path_inside(caller.directory) : workspace.path) /
                   policy.chdir.value_or("."),
      .limits = {policy.timeout, policy.cpu_time, {}, {}},
      .captures_output = invocation.captures_output,
      .reads_input = invocation.reads_input,
      .interpreter = invocation.interpreter};

  add_requested_variables(plan.environment, policy, caller.environment);
  if (sandbox.has_packages) activate_packages(plan.environment);
  if (invocation.support.tools || !policy.tools.empty())
    announce_tools(plan.environment, plan.tool_socket.emplace(invocation.tool_socket));
  if (invocation.captures_output) plan.limits.max_output = kCapturedOutput;
  if (policy.max_output) plan.limits.max_output = *policy.max_output;
  if (invocation.support.python_runner) plan.limits.ticks = policy.tick_limit;
  return plan;
}

}  // namespace sandtrap
