#include "plan/plan.hpp"

#include <cmath>

#include "plan/guards.hpp"
#include "plan/layout.hpp"
#include "plan/user.hpp"
#include "survey/facts.hpp"

namespace sandtrap {
namespace {

constexpr Bytes kCapturedOutput{1U << 20U};

SandboxPath starting_directory(const Policy& policy, const HostFacts& facts, const View& view) {
  SandboxPath start = view.follow_links(SandboxPath("/workspace"));
  if (facts.workspace) {
    const HostPath& root = facts.workspace->directory.path;
    start = same_path_inside(root.contains(facts.caller.directory) ? facts.caller.directory : root);
  }
  return policy.chdir ? start / *policy.chdir : start;
}

}  // namespace

LimitPlan plan_limits(const Policy& policy, const HostFacts& facts, const Invocation& invocation) {
  LimitPlan limits;
  limits.timeout = policy.timeout;
  limits.cpu_time = policy.cpu_time;
  if (policy.memory) limits.memory = bytes_of(*policy.memory, facts.memory);
  if (policy.disk) limits.disk = bytes_of(*policy.disk, facts.memory);
  limits.processes = policy.processes;
  limits.cpus = policy.cpus;
  limits.cpu_weight = policy.cpu_weight;
  if (invocation.support.python_runner) limits.ticks = policy.tick_limit;
  if (invocation.captures_output) limits.max_output = kCapturedOutput;
  if (policy.max_output) limits.max_output = *policy.max_output;

  if (facts.cgroup) limits.cgroup = facts.cgroup->path;
  if (policy.cpus && !(facts.cgroup && facts.cgroup->controls_cpu)) {
    limits.affinity = static_cast<std::size_t>(std::ceil(policy.cpus->value));
  }
  return limits;
}

const Step* Plan::step_at(const SandboxPath& path) const {
  const Step* found = nullptr;
  for (const Step& step : steps) {
    if (step.dest.contains(path) && !step.is<step::Pin>()) found = &step;
  }
  return found;
}

Result<Plan> make_plan(const Policy& policy, const HostFacts& facts, const Invocation& invocation) {
  Plan plan;
  plan.workspace = plan_workspace(policy, facts);
  plan.identity = plan_identity(facts);

  const SandboxPath home = home_inside(facts, plan.identity);
  View view = lay_out(policy, facts, plan.workspace, home);
  const SandboxPath shell = shell_inside(facts, view);
  for (Step& file : generated_files(policy, facts, {plan.identity, home, shell})) {
    view.add_unless_covered(std::move(file));
  }
  SupportFiles support = invocation.support;
  support.tools = support.tools || !policy.tools.empty();
  for (Step& step : support_steps(support, facts.own_binary))
    view.add(std::move(step), View::Role::support);
  const std::vector<Step> guards = TRY(plan_guards(facts, view));

  plan.command = invocation.command.empty() ? Strings{shell.str()} : invocation.command;
  plan.environment = plan_environment(policy, facts, {plan.identity, home, shell});
  if (support.packages && !support.installs_packages) activate_packages(plan.environment);
  if (support.tools && !support.for_session)
    announce_tools(plan.environment, plan.tool_socket = "tools");
  plan.directory = starting_directory(policy, facts, view);
  plan.steps = std::move(view).steps();
  plan.steps.insert(plan.steps.end(), guards.begin(), guards.end());
  plan.disk_layer = facts.layers.on_disk;
  plan.layers_on_disk = plan.disk_layer.has_value();
  plan.tracks_changes =
      policy.changes != ChangesPolicy::discard &&
      (plan.workspace.mode == WorkspaceMode::overlay || plan.workspace.mode == WorkspaceMode::copy);
  plan.home = home;
  plan.network = policy.network;
  plan.broker = TRY(plan_broker(policy, facts.caller.environment));
  plan.syscalls = {policy.allow_syscalls, policy.deny_syscalls, policy.nested,
                   (facts.actor.uid == 0 || facts.caller.uid == 0) &&
                       std::ranges::any_of(plan.steps, &Step::writes_to_host)};
  plan.limits = plan_limits(policy, facts, invocation);
  plan.syscalls.pin_affinity = plan.limits.affinity.has_value();
  plan.captures_output = invocation.captures_output;
  plan.reads_input = invocation.reads_input;
  return plan;
}

}  // namespace sandtrap
