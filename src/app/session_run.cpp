#include "app/session_run.hpp"

#include <array>
#include <tuple>

#include "app/hints.hpp"
#include "app/packages.hpp"
#include "app/sessions.hpp"
#include "base/json.hpp"
#include "plan/session.hpp"
#include "plan/user.hpp"
#include "session/client/session_sandbox.hpp"
#include "sys/file.hpp"
#include "sys/random.hpp"
#include "tools/program.hpp"

namespace sandtrap {
namespace {

bool may_differ(std::string_view key) {
  constexpr auto kKeys = std::to_array<std::string_view>(
      {"limits.timeout", "limits.max_output", "env.pass", "env.set", "workspace.chdir",
       "python.allow_imports", "python.tick_limit"});
  return std::ranges::count(kKeys, key) > 0;
}

/// The order of a list's items changes nothing.
std::string comparable(const Value& setting) {
  const auto* list = setting.as<Value::List>();
  if (list == nullptr) return std::string(trim(to_exact_json(setting)));
  Strings items;
  for (const Value& item : *list) items.push_back(comparable(item));
  std::ranges::sort(items);
  return formatted("[{}]", join(items, ", "));
}

Result<Policy> policy_for_command(const Caller& caller, const Session& session,
                                  const PolicyRequest& request) {
  const Policy& fixed = session.info().policy;
  if (request.profiles.empty() && request.flags.empty()) return fixed;
  Policy asked = TRY(load_policy(caller, request, fixed)).policy;
  if (asked.workspace_dir != fixed.workspace_dir)
    asked.workspace_dir = TRY(sys::resolve(asked.workspace_dir.value_or(HostPath()))).path;
  if (!request.profiles.empty())
    TRY(pin_tool_programs(asked.tools, caller, TRY(untrusted_places(caller, &session))));
  for (const Option& option : options()) {
    if (may_differ(option.key)) continue;
    const std::string own = comparable(option.field->write(fixed));
    const std::string other = comparable(option.field->write(asked));
    if (own == other) continue;
    return fail(ErrorCode::policy_mismatch,
                formatted("the session {} was created with {} = {}, which cannot become {}",
                          session.name(), option.key, own, other),
                "leave out the option or profile that changes it, or use a new session");
  }
  return asked;
}

Result<Session> open_or_create(const Caller& caller, const std::string& name, PolicyRequest request,
                               bool& is_new) {
  auto session = open_session(caller, name);
  if (session || session.error().code != ErrorCode::session_not_found ||
      !request.may_create_session)
    return session;
  // These are for this command, which merely happens to be the first.
  std::erase_if(request.flags, [](const FlagUse& use) { return may_differ(use.option->key); });
  auto created = create_session(caller, name, request);
  is_new = created.has_value();
  if (created || created.error().code != ErrorCode::session_exists) return created;
  return open_session(caller, name);
}

/// Adds what is this command's own to what the keeper told of its sandbox.
Result<Plan> plan_command(Plan plan, const Caller& caller, const SessionInfo& info,
                          const Policy& policy, const Invocation& invocation) {
  if (!invocation.command.empty()) plan.command = invocation.command;
  add_requested_variables(plan.environment, policy, caller.environment);
  if (!policy.requirements.empty()) activate_packages(plan.environment);
  if (invocation.support.tools || !policy.tools.empty())
    announce_tools(plan.environment, plan.tool_socket = TRY(sys::random_hex(16)));
  plan.interpreter = invocation.interpreter;
  const bool is_within = info.workspace && info.workspace->contains(caller.directory);
  plan.directory = (is_within ? same_path_inside(caller.directory) : plan.workspace.path) /
                   policy.chdir.value_or(".");

  HostFacts machine;
  machine.memory = TRY(machine_memory());
  LimitPlan limits = plan_limits(policy, machine, invocation);
  limits.cgroup = plan.limits.cgroup;
  limits.affinity = plan.limits.affinity;
  limits.in_session = true;
  plan.limits = std::move(limits);
  plan.disk_layer = HostPath();
  plan.syscalls = {policy.allow_syscalls, policy.deny_syscalls, policy.nested,
                   plan.syscalls.forbid_privileged_files, plan.limits.affinity.has_value()};
  plan.captures_output = invocation.captures_output;
  plan.reads_input = invocation.reads_input;
  return plan;
}

Result<PlannedRun> sketch_with(Caller caller, const Session& session, const Policy& policy,
                               const Invocation& invocation) {
  const auto& workspace = session.info().workspace;
  if (workspace && !workspace->contains(caller.directory)) caller.directory = *workspace;
  return sketch_run(caller, {policy, "", {}}, invocation);
}

/// The cache may have been emptied since the session was created, and only a client has the index's
/// credentials. A keeper starts without what is missing, so that the files can still be had.
Result<KeeperLink> link_with_packages(const Caller& caller, const Session& session,
                                      const Notify& show_progress) {
  const Policy& policy = session.info().policy;
  if (policy.requirements.empty()) return KeeperLink::open(session, caller);
  const auto is_mounted = [](const KeeperLink& link) {
    return link.sandbox.environment.at("PATH").starts_with(support::kPackages);
  };
  auto packages = TRY(PackageCache::locate(caller)).open(session.packages());
  if (packages) {
    if (KeeperLink link = TRY(KeeperLink::open(session, caller)); is_mounted(link)) return link;
  } else {
    packages = TRY(provide_packages(TRY(sketch_with(caller, session, policy, {})), show_progress));
    TRY(session.use_packages(packages->name));
  }
  TRY(stop_keeper(session));
  KeeperLink link = TRY(KeeperLink::open(session, caller));
  if (is_mounted(link)) return link;
  return fail(ErrorCode::install_failed,
              formatted("the session {} does not find its packages", session.name()),
              "use the HOME and XDG_CACHE_HOME that it was created with");
}

}  // namespace

Result<SessionRun> SessionRun::prepare(const Caller& caller, const std::string& name,
                                       const PolicyRequest& request, const Invocation& invocation) {
  bool is_new = false;
  Session session = TRY(open_or_create(caller, name, request, is_new));
  Policy policy = TRY(policy_for_command(caller, session, request));
  auto linked = link_with_packages(caller, session, request.show_progress);
  // Its policy would stand in the way of the corrected command.
  if (!linked && is_new && !session.has_keeper())
    std::ignore = TRY(Registry::locate(caller)).remove(name);
  KeeperLink keeper = TRY(std::move(linked));
  Plan plan = TRY(plan_command(keeper.sandbox, caller, session.info(), policy, invocation));
  return SessionRun{caller, std::move(session), std::move(policy), std::move(keeper),
                    std::move(plan)};
}

Outcome SessionRun::execute(const Attachments& attachments) const {
  Outcome outcome = run_in_session(keeper, plan, attachments);
  outcome.session = session.name();
  if (!policy.network_rules.allow.empty() && keeper.route != route_of(caller.environment)) {
    outcome.warnings.push_back(formatted(
        "the session's proxy and DNS variables are those that it was started with; for yours: "
        "sandtrap session stop {}",
        session.name()));
  }
  outcome.workspace_mode = plan.workspace.mode;
  outcome.changes = ChangesFate::kept;
  if (plan.workspace.mode == WorkspaceMode::rw) outcome.changes = ChangesFate::written;
  if (plan.workspace.mode == WorkspaceMode::ro) outcome.changes = ChangesFate::none;
  if (outcome.error && wants_program_hint(*outcome.error)) {
    if (const auto whole = sketch()) outcome.error->hint = hint_for_program(*whole, *outcome.error);
  }
  return outcome;
}

Result<PlannedRun> SessionRun::sketch() const {
  return sketch_with(caller, session, policy, {plan.command});
}

Result<PlannedRun> sketch_session_run(const Caller& caller, const std::string& name,
                                      const PolicyRequest& request, Invocation invocation) {
  invocation.support.for_session = true;
  const auto session = open_session(caller, name);
  if (!session && session.error().code != ErrorCode::session_not_found)
    return Failure(session.error());
  PlannedRun sketch =
      session ? TRY(sketch_with(caller, *session,
                                TRY(policy_for_command(caller, *session, request)), invocation))
              : TRY(sketch_run(caller, TRY(load_policy(caller, request)), invocation));
  const std::vector<Step> guards = guards_of(sketch.plan);
  const Limit<Duration> cpu_time = sketch.plan.limits.cpu_time;
  sketch.plan = plan_session(std::move(sketch.plan), HostPath(), true);
  sketch.plan.steps.insert(sketch.plan.steps.end(), guards.begin(), guards.end());
  sketch.plan.limits.cpu_time = cpu_time;
  return sketch;
}

}  // namespace sandtrap
