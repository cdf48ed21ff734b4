// Every decision about one run. --dry-run prints it, and launch/ carries it out.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "plan/broker_plan.hpp"
#include "plan/step.hpp"
#include "plan/support_files.hpp"
#include "policy/policy.hpp"

namespace sandtrap {

struct HostFacts;

constexpr std::string_view kHostName = "sandtrap";

struct Identity {
  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;
  uid_t host_uid = 0;
  gid_t host_gid = 0;
  bool differs_from_caller = false;  ///< Root, acting as the workspace's owner.
};

struct SyscallPlan {
  Strings allow;
  Strings deny;
  bool nested = false;
  /// Root's sandbox can write to the host, and must not leave a privileged program there.
  bool forbid_privileged_files = false;
  bool pin_affinity = false;
};

struct WorkspacePlan {
  WorkspaceMode mode = WorkspaceMode::empty;
  std::optional<HostPath> directory;
  SandboxPath path = SandboxPath("/workspace");
  std::optional<HostPath> repository = {};  ///< Its git directory, if that lies outside it.

  /// Whether what is written to the mount at `dest` counts as its changes.
  [[nodiscard]] bool includes(const SandboxPath& dest) const {
    return dest == path || (repository && dest == same_path_inside(*repository));
  }
};

struct LimitPlan {
  Limit<Duration> timeout;
  Limit<Duration> cpu_time;
  Limit<Bytes> memory;
  Limit<Bytes> disk;
  Limit<Count> processes;
  Limit<Cpus> cpus;
  Limit<Count> cpu_weight;
  Limit<Bytes> max_output;
  Limit<Count> ticks;
  std::optional<HostPath> cgroup;
  std::optional<std::size_t> affinity;  ///< How many whole CPUs stand in for `cpus`.
  bool in_session = false;

  /// The processes, init and, in a session, one command's leader.
  [[nodiscard]] Limit<Count> tasks() const {
    return processes ? Limit<Count>(Count{processes->value + (in_session ? 2 : 1)}) : std::nullopt;
  }
};

/// Which of a session's warm interpreters, if any, takes a command in place of a new process.
enum class Interpreter : std::uint8_t { none, lasting, fresh };
constexpr Interpreter kLastInterpreter = Interpreter::fresh;

struct Plan {
  Strings command;
  std::map<std::string, std::string> environment;
  SandboxPath directory;
  SandboxPath home;
  Identity identity;
  WorkspacePlan workspace;
  std::vector<Step> steps;             ///< In the order in which they are applied.
  std::optional<HostPath> disk_layer;  ///< Scratch space on disk: a session's files, or overlays'.
  bool layers_on_disk = false;         ///< Whether overlays keep their writes there.
  bool tracks_changes = false;         ///< Whether the workspace's are wanted after the run.
  NetworkMode network = NetworkMode::none;
  std::optional<BrokerPlan> broker;
  SyscallPlan syscalls;
  LimitPlan limits;
  bool captures_output = false;
  bool reads_input = true;
  std::string tool_socket;  ///< Its name, if there are tools.
  Interpreter interpreter = Interpreter::none;

  /// Whether init must wait while the supervisor maps its ids or moves it into the cgroup.
  [[nodiscard]] bool needs_supervisors_hand() const {
    return identity.differs_from_caller || limits.cgroup;
  }

  /// The step that decides what is at `path`; null if none does.
  [[nodiscard]] const Step* step_at(const SandboxPath& path) const;
};

struct Invocation {
  Strings command;  ///< Empty for a shell.
  bool captures_output = false;
  bool reads_input = true;
  SupportFiles support = {};
  Interpreter interpreter = Interpreter::none;
};

LimitPlan plan_limits(const Policy& policy, const HostFacts& facts, const Invocation& invocation);

Result<Plan> make_plan(const Policy& policy, const HostFacts& facts, const Invocation& invocation);

}  // namespace sandtrap
