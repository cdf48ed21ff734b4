#include "session/protocol.hpp"

namespace sandtrap {
namespace {

// A keeper may outlive the binary that it was started from.
constexpr int kProtocolVersion = 1;

template <typename Choice>
std::string choice_field(Choice choice) {
  return std::to_string(static_cast<int>(choice));
}

std::string limit_field(std::optional<LimitKind> limit) {
  return std::string(limit ? name_of(*limit) : "");
}

std::optional<LimitKind> take_limit(sys::Message& message) {
  constexpr auto kNames = names_of(LimitKind{});
  const auto* found = std::ranges::find(kNames, message.take());
  if (found == kNames.end()) return std::nullopt;
  return static_cast<LimitKind>(found - kNames.begin());
}

}  // namespace

std::string route_of(const Environment& environment) {
  std::string values;
  for (const std::string_view name : kRouteVariables)
    values.append(environment.get(name).value_or("")) += '\0';
  return std::to_string(std::hash<std::string>()(values));
}

Strings greeting_of(const Plan& plan) {
  Strings fields{tag::kHello,
                 std::to_string(kProtocolVersion),
                 route_of(Environment(environ)),
                 choice_field(plan.workspace.mode),
                 plan.workspace.path.str(),
                 plan.home.str(),
                 choice_field(plan.identity.differs_from_caller),
                 std::to_string(plan.identity.host_uid),
                 std::to_string(plan.identity.host_gid),
                 plan.limits.cgroup ? plan.limits.cgroup->str() : "",
                 std::to_string(plan.limits.affinity.value_or(0)),
                 choice_field(plan.syscalls.forbid_privileged_files),
                 plan.command.front()};
  for (const auto& [name, value] : plan.environment) fields.insert(fields.end(), {name, value});
  return fields;
}

Result<Plan> take_greeting(sys::Message& message, std::string& route) {
  if (message.take_number<int>() != kProtocolVersion) {
    return fail(ErrorCode::unsupported_format,
                "another version of sandtrap is running this session",
                "`sandtrap session stop` ends it, and loses no file");
  }
  route = message.take();
  const auto mode = message.take_choice(kLastWorkspaceMode);
  if (!mode) return fail_with_errno(EBADMSG, "understand the session's keeper");
  Plan plan;
  plan.workspace.mode = *mode;
  plan.workspace.path = SandboxPath(message.take());
  plan.home = SandboxPath(message.take());
  plan.identity.differs_from_caller = message.take_number<int>() != 0;
  plan.identity.host_uid = message.take_number<uid_t>();
  plan.identity.host_gid = message.take_number<gid_t>();
  if (const std::string cgroup = message.take(); !cgroup.empty())
    plan.limits.cgroup = HostPath(cgroup);
  if (const auto cpus = message.take_number<std::size_t>(); cpus > 0) plan.limits.affinity = cpus;
  plan.syscalls.forbid_privileged_files = message.take_number<int>() != 0;
  plan.command = {message.take()};
  const Strings variables = message.take_rest();
  for (std::size_t i = 1; i < variables.size(); i += 2)
    plan.environment[variables[i - 1]] = variables[i];
  return plan;
}

Strings fields_of(const Error& error) {
  return {tag::kError, choice_field(error.code),          error.message,
          error.hint,  std::to_string(error.errno_value), error.subject};
}

Error take_error(sys::Message& message) {
  return {message.take_choice(kLastErrorCode).value_or(ErrorCode::setup_failed), message.take(),
          message.take(), message.take_number<int>(), message.take()};
}

Strings fields_of(const SupervisedSandbox::Summary& summary) {
  Strings fields{tag::kSummary,
                 choice_field(summary.was_killed),
                 limit_field(summary.fatal_limit),
                 limit_field(summary.outlived_limit),
                 std::to_string(summary.usage.cpu.count()),
                 summary.warning};
  for (const auto& [kind, target, hint] : summary.denied)
    fields.insert(fields.end(), {kind, target, hint});
  return fields;
}

SupervisedSandbox::Summary take_summary(sys::Message& message) {
  SupervisedSandbox::Summary summary;
  summary.was_killed = message.take_number<int>() != 0;
  summary.fatal_limit = take_limit(message);
  summary.outlived_limit = take_limit(message);
  summary.usage.cpu = Duration(message.take_number<Duration::rep>());
  summary.warning = message.take();
  const Strings denied = message.take_rest();
  for (std::size_t i = 2; i < denied.size(); i += 3)
    summary.denied.push_back({denied[i - 2], denied[i - 1], denied[i]});
  return summary;
}

}  // namespace sandtrap
