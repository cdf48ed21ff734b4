#include "survey/facts.hpp"

#include <sys/sysinfo.h>

#include "survey/kernel_text.hpp"
#include "survey/system_view.hpp"
#include "sys/file.hpp"
#include "sys/lookup.hpp"

namespace sandtrap {
namespace {

std::optional<Resolved> resolve_if_set(const std::optional<HostPath>& path) {
  if (!path) return std::nullopt;
  auto resolved = sys::resolve(*path);
  return resolved ? std::optional(std::move(*resolved)) : std::nullopt;
}

/// Inside a container, a file's owner may have no id that root could take on.
bool is_mapped(const std::string& map_file, std::uint32_t id) {
  return maps_id(sys::read_if_regular(AT_FDCWD, map_file).value_or(""), id);
}

Actor choose_actor(const Caller& caller, const std::optional<Workspace>& workspace) {
  if (caller.uid == 0 && workspace) {
    const Resolved& tree = workspace->directory;
    if ((tree.owner != caller.uid || tree.group != caller.gid) &&
        is_mapped("/proc/self/uid_map", tree.owner) &&
        is_mapped("/proc/self/gid_map", tree.group)) {
      return {tree.owner, tree.group, find_account(tree.owner)};
    }
  }
  return {caller.uid, caller.gid, caller.account};
}

Failure unusable_source(const Resolved& source) {
  if (source.kind == Resolved::Kind::blocked) {
    return fail(ErrorCode::invalid_path,
                formatted("cannot mount {}: no access to {}", source.given, source.path),
                "a sandbox can be shown only what you can reach yourself");
  }
  return fail(ErrorCode::invalid_path,
              formatted("cannot mount {}: it does not exist", source.given),
              "create it or correct the path; --ro-bind-try and --bind-try skip a missing source");
}

Result<> survey_mounts(HostFacts& facts, const Policy& policy) {
  for (const MountRule& rule : policy.mounts) {
    Resolved source = TRY(sys::resolve(rule.source));
    if (!source.exists() && rule.optional) continue;
    if (!source.exists()) return unusable_source(source);
    if (rule.writes_to_host()) facts.untrusted.add(source.path);
    facts.mounts.push_back({rule, std::move(source)});
  }
  for (const RequestedMount& mount : facts.mounts) TRY(facts.untrusted.refuse_escape(mount.source));
  return {};
}

/// The host paths that a pattern can mean. People also write what they see inside, so a pattern
/// under a mount point is looked for in that mount's source too.
std::vector<HostPath> hide_candidates(const HostFacts& facts, const std::string& pattern) {
  const HostPath base = facts.workspace ? facts.workspace->directory.path : facts.caller.directory;
  std::vector<HostPath> paths = sys::expand_wildcards(base, pattern);
  const SandboxPath inside = same_path_inside(base) / pattern;
  const auto look_under = [&](const SandboxPath& dest, const HostPath& source) {
    if (!dest.contains(inside)) return;
    const auto more = sys::expand_wildcards(source, inside.relative_to(dest));
    paths.insert(paths.end(), more.begin(), more.end());
  };
  if (pattern.starts_with('/')) look_under(SandboxPath("/workspace"), base);
  for (const auto& [rule, source] : facts.mounts) {
    if (rule.dest && rule.type != MountType::tmpfs) look_under(*rule.dest, source.path);
  }
  return paths;
}

/// What cannot be examined counts as present: a command may have locked a directory in order to
/// unlock it in the next run.
Result<> add_unless_missing(std::vector<Resolved>& found, const HostPath& path) {
  auto resolved = sys::resolve(path);
  if (!resolved && resolved.error().errno_value == ELOOP) return {};
  if (TRY(Result<Resolved>(resolved)).kind != Resolved::Kind::missing) {
    found.push_back(std::move(*resolved));
  }
  return {};
}

Result<> survey_workspace(HostFacts& facts, const Workspace& workspace, WorkspaceMode mode) {
  const HostPath& root = workspace.directory.path;
  if (workspace.is_home) {
    for (const std::string& name : TRY(sys::list_directory(AT_FDCWD, root.str()))) {
      if (name.starts_with('.')) TRY(add_unless_missing(facts.dot_entries, root / name));
    }
    return {};
  }
  facts.repository = git::verified_repository_of(
      workspace.directory, [&](const HostPath& path) { return facts.untrusted.contain(path); });
  if (facts.repository && mode == WorkspaceMode::rw) {
    for (const HostPath& file : facts.repository->control_files(root)) {
      TRY(add_unless_missing(facts.git_control_files, file));
    }
  }
  return {};
}

GitIdentity find_git_identity(const HostFacts& facts) {
  const auto settings =
      git::Settings::read_users_own(facts.caller.git_surroundings(), facts.repository);
  return {settings.last("user", "name").value_or(""), settings.last("user", "email").value_or("")};
}

Result<> survey_secrets(HostFacts& facts, const Policy& policy) {
  for (const std::string& pattern : policy.hide) {
    for (const HostPath& path : hide_candidates(facts, pattern)) {
      TRY(add_unless_missing(facts.hidden, path));
    }
  }
  for (const OwnDirectory which : kOwnDirectories) {
    if (const auto path = facts.caller.own_directory(which)) {
      facts.own_directories.push_back(TRY(sys::resolve(*path)));
    }
  }
  return {};
}

Strings protected_paths(const HostFacts& facts) {
  Strings paths;
  for (const auto* list : {&facts.hidden, &facts.own_directories, &facts.git_control_files}) {
    for (const Resolved& each : *list)
      paths.push_back(static_cast<char>(each.kind) + each.path.str());
  }
  return paths;
}

Result<> survey_protected_paths(HostFacts& facts, const SurveyRequest& request) {
  TRY(survey_secrets(facts, request.policy));
  facts.profile_files = request.profile_files;
  if (const auto binary = sys::read_link(AT_FDCWD, "/proc/self/exe")) {
    if (sys::exists(HostPath(*binary))) facts.own_binary = HostPath(*binary);
  }
  return {};
}

Result<HostFacts> survey_everything(const Caller& caller, const SurveyRequest& request) {
  const Policy& policy = request.policy;
  const bool wants_workspace = policy.workspace_mode != WorkspaceMode::empty;
  Homes homes(caller);
  HostFacts facts;
  facts.caller = caller;
  facts.layers = request.layers;
  facts.memory = TRY(machine_memory());
  facts.home = resolve_if_set(caller.home);
  facts.shell = resolve_if_set(caller.environment.path("SHELL"));
  facts.system_paths = find_system_paths();
  facts.devices = find_devices();

  // Even a workspace that this run leaves out may have been written by the last.
  auto workspace = find_workspace(caller, policy.workspace_dir, homes);
  if (!workspace && wants_workspace) return Failure(workspace.error());
  if (workspace && *workspace) facts.untrusted.add(**workspace);
  if (wants_workspace) facts.workspace = std::move(*workspace);
  facts.actor = choose_actor(caller, facts.workspace);

  TRY(survey_mounts(facts, policy));
  if (facts.workspace) TRY(survey_workspace(facts, *facts.workspace, policy.workspace_mode));
  TRY(survey_protected_paths(facts, request));
  facts.toolchains =
      find_toolchains({caller, homes, facts.untrusted, facts.workspace, request.program});
  facts.git_identity = find_git_identity(facts);
  if (policy.network == NetworkMode::host) {
    facts.hosts_file = sys::read_if_regular(AT_FDCWD, "/etc/hosts").value_or("");
    facts.resolver_file = sys::read_if_regular(AT_FDCWD, "/etc/resolv.conf").value_or("");
  }
  return facts;
}

Result<bool> survey_again(HostFacts& facts, const Policy& policy) {
  const Strings before = protected_paths(facts);
  facts.hidden.clear();
  facts.own_directories.clear();
  TRY(survey_secrets(facts, policy));
  if (facts.workspace && (facts.workspace->is_home || policy.workspace_mode == WorkspaceMode::rw)) {
    HostFacts now;
    now.untrusted = facts.untrusted;
    TRY(survey_workspace(now, *facts.workspace, policy.workspace_mode));
    facts.git_control_files = std::move(now.git_control_files);
    // A running sandbox cannot be given a blank for a new one, but it can be given a mask.
    for (Resolved& entry : now.dot_entries) {
      if (std::ranges::count(facts.dot_entries, entry.path, &Resolved::path) == 0)
        facts.hidden.push_back(std::move(entry));
    }
  }
  return protected_paths(facts) != before;
}

}  // namespace

Result<Bytes> machine_memory() {
  struct sysinfo machine {};
  TRY(checked(::sysinfo(&machine), "read the size of memory"));
  return Bytes{std::uint64_t{machine.totalram} * machine.mem_unit};
}

Result<HostFacts> survey_host(const Caller& caller, const SurveyRequest& request) {
  return sys::conclusively([&] { return survey_everything(caller, request); });
}

Result<bool> resurvey_protected_paths(HostFacts& facts, const Policy& policy) {
  return sys::conclusively([&] { return survey_again(facts, policy); });
}

}  // namespace sandtrap
