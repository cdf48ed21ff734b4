#include "policy/options.hpp"

namespace sandtrap {
namespace {

Member operand(const Option& option, const Strings& operands) {
  return {std::string(option.key), operands[0]};
}

template <bool kTruth>
Member set_to(const Option& option, const Strings& /*operands*/) {
  return {std::string(option.key), kTruth};
}

/// The flag's name is the mount's type, with "-try" after it if the source is optional.
Member mount(const Option& option, const Strings& operands) {
  constexpr std::string_view kTry = "-try";
  std::string_view type = option.flag.name.substr(2);
  const bool optional = type.ends_with(kTry);
  if (optional) type.remove_suffix(kTry.size());
  Value::Table table{{"type", type}, {"dest", operands.back()}, {"optional", optional}};
  if (operands.size() == 2) table.push_back({"source", operands.front()});
  return {std::string(option.key), std::move(table)};
}

Member variable(const Option& option, const Strings& operands) {
  const std::string& text = operands[0];
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) return operand(option, operands);
  return {"env.set", Value::Table{{text.substr(0, equals), text.substr(equals + 1)}}};
}

using namespace fields;

// clang-format off
constexpr auto kOptions = std::to_array<Option>({
    {{"--workspace", "DIR", "The host directory to work in (the git work tree, else the current one)"},
     "workspace.dir", &kWorkspaceDir, operand},
    {{"--workspace-mode", "MODE", "overlay, copy, empty, rw or ro (overlay)"},
     "workspace.mode", &kWorkspaceMode, operand},
    {{"--changes", "WHAT", "What becomes of writes to it: keep for review, discard or apply (keep)"},
     "workspace.changes", &kChanges, operand},
    {{}, "workspace.ignore", &kIgnore, nullptr},
    {{}, "workspace.needs_trust", &kNeedsTrust, nullptr},
    {{"--chdir", "DIR", "Where the command starts (the current directory)"},
     "workspace.chdir", &kChdir, operand},

    {{"--ro", "PATH", "Show a host path, read-only"},
     "filesystem.ro", &kReadOnlyPaths, operand},
    {{"--rw", "PATH", "Show a host path and let writes through"},
     "filesystem.rw", &kWritablePaths, operand},
    {{"--ro-bind", "SRC DEST", "Show SRC at DEST, read-only"},
     "filesystem.mount", &kMounts, mount},
    {{"--ro-bind-try", "SRC DEST", "The same, if SRC exists"},
     "filesystem.mount", &kMounts, mount},
    {{"--bind", "SRC DEST", "Show SRC at DEST and let writes through"},
     "filesystem.mount", &kMounts, mount},
    {{"--bind-try", "SRC DEST", "The same, if SRC exists"},
     "filesystem.mount", &kMounts, mount},
    {{"--dev-bind", "SRC DEST", "As --bind, and devices can be opened"},
     "filesystem.mount", &kMounts, mount},
    {{"--dev-bind-try", "SRC DEST", "The same, if SRC exists"},
     "filesystem.mount", &kMounts, mount},
    {{"--tmpfs", "DEST", "Put an empty, private, writable directory at DEST"},
     "filesystem.mount", &kMounts, mount},
    {{"--hide", "PATH", "Make a path unreadable; * matches within a directory, ** across them"},
     "filesystem.hide", &kHide, operand},
    {{"--no-toolchains", "", "Leave out the toolchains found on PATH"},
     "filesystem.toolchains", &kToolchains, set_to<false>},
    {{"--no-proc", "", "No /proc, for containers that forbid a fresh one"},
     "filesystem.proc", &kProc, set_to<false>},

    {{"--env", "NAME[=VALUE]", "Pass a variable (* matches), or set one", "-e"},
     "env.pass", &kEnvPass, variable},
    {{}, "env.set", &kEnvSet, nullptr},

    {{"--net", "MODE", "none: a private loopback; host: the host's network and services (none)"},
     "network.mode", &kNetwork, operand},
    {{"--allow-host", "HOST[:PORT]", "Allow a name, *.DOMAIN, or * for any public host (ports 80 and 443)"},
     "network.allow", &kAllowHosts, operand},
    {{"--add-host", "NAME:ADDRESS", "Where an allowed name leads, in place of DNS"},
     "network.hosts", &kAddHosts, operand},
    {{"--publish", "[HOSTPORT:]PORT", "Offer a TCP port of the sandbox on the host's loopback"},
     "network.publish", &kPublish, operand},
    {{"--host-port", "PORT", "Offer a TCP port of the host's loopback in the sandbox"},
     "network.host_ports", &kHostPorts, operand},

    {{"--timeout", "DURATION", "End the command after this long (none)"},
     "limits.timeout", &kTimeout, operand},
    {{"--cpu-time", "DURATION", "End it once its processes have computed this long in all (none)"},
     "limits.cpu_time", &kCpuTime, operand},
    {{"--memory", "SIZE", "End it above this much, scratch files included; a size or a share (50%)"},
     "limits.memory", &kMemory, operand},
    {{"--disk", "SIZE", "All scratch space together; a size or a share of memory (25%)"},
     "limits.disk", &kDisk, operand},
    {{"--processes", "N", "How many processes and threads it may have (4096)"},
     "limits.processes", &kProcesses, operand},
    {{"--cpus", "N", "How many CPUs' worth of time it may use, such as 0.5 (none)"},
     "limits.cpus", &kCpus, operand},
    {{"--cpu-weight", "N", "Its share of a busy CPU, 1 to 10000, where others have 100 (none)"},
     "limits.cpu_weight", &kCpuWeight, operand},
    {{"--max-output", "SIZE", "Keep the head and tail of each stream (none; 1M with --json)"},
     "limits.max_output", &kMaxOutput, operand},
    {{"--enforce", "HOW", "auto; cgroup: refuse to run without one; supervisor: use none (auto)"},
     "limits.enforce", &kEnforce, operand},

    {{"--allow-syscall", "NAME", "Allow a system call, with any arguments"},
     "syscalls.allow", &kAllowSyscalls, operand},
    {{"--deny-syscall", "NAME", "Refuse a system call"},
     "syscalls.deny", &kDenySyscalls, operand},
    {{"--nested", "", "Let the command make user namespaces of its own"},
     "syscalls.nested", &kNested, set_to<true>},
    {{"--with", "REQUIREMENT", "Provide a Python package, such as 'pandas>=2'"},
     "python.with", &kRequirements, operand},
    {{"--no-cache", "", "Install those packages anew, and for this sandbox alone"},
     "python.cache", &kCachePackages, set_to<false>},
    {{"--allow-import", "MODULE", "For `python`: refuse other imports, private attributes, eval and exec"},
     "python.allow_imports", &kAllowImports, operand},
    {{"--tick-limit", "N", "For `python`: end the code after so many iterations and calls (none)"},
     "python.tick_limit", &kTickLimit, operand},
    {{}, "tools", &kTools, nullptr},
});
// clang-format on

}  // namespace

std::span<const Option> options() { return kOptions; }

const Option* option_with_key(std::string_view key) {
  const auto* found = std::ranges::find(kOptions, key, &Option::key);
  return found == kOptions.end() ? nullptr : found;
}

Result<> apply_flag(Policy& policy, const Option& option, const Strings& operands,
                    const Origin& origin) {
  const Member setting = option.translate(option, operands);
  auto applied = option_with_key(setting.key)->field->read(policy, setting.value, origin);
  if (!applied) return within(option.flag.name, applied.error());
  return {};
}

Value::Table to_profile(const Policy& policy) {
  Value::Table profile;
  for (const Option& option : kOptions) {
    if (&option != option_with_key(option.key)) continue;
    const auto parts = split(option.key, '.');
    if (parts.size() == 1) {
      profile.push_back({std::string(option.key), option.field->write(policy)});
      continue;
    }
    if (profile.empty() || profile.back().key != parts[0]) {
      profile.push_back({std::string(parts[0]), Value::Table()});
    }
    profile.back().value.as<Value::Table>()->push_back(
        {std::string(parts[1]), option.field->write(policy)});
  }
  return profile;
}

}  // namespace sandtrap
