#include "app/keeper_main.hpp"

#include <sys/prctl.h>

#include <tuple>

#include "app/run.hpp"
#include "app/sessions.hpp"
#include "confine/identity.hpp"
#include "confine/root.hpp"
#include "plan/layout.hpp"
#include "plan/session.hpp"
#include "session/client/keeper_link.hpp"
#include "session/keeper/keeper.hpp"
#include "survey/diagnosis.hpp"
#include "sys/file.hpp"
#include "sys/socket.hpp"

namespace sandtrap {
namespace {

Result<Duration> idle_timeout(const Caller& caller) {
  auto timeout = parse_duration(caller.environment.get(kIdleVariable).value_or("10m"));
  return timeout ? timeout : within(kIdleVariable, timeout.error());
}

/// The session's policy, as long as its paths still lead where they did when it was created.
Result<Policy> pinned_policy(const SessionInfo& info) {
  const auto moved = [](const HostPath& given, const HostPath& now) {
    return fail(
        ErrorCode::unsafe_path,
        formatted("{} now leads to {}, which it did not when the session was created", given, now),
        "put it back, or create a new session");
  };
  if (info.workspace) {
    const Resolved workspace = TRY(sys::resolve(*info.workspace));
    if (workspace.path != *info.workspace) return moved(*info.workspace, workspace.path);
  }
  Policy policy = info.policy;
  policy.mounts.clear();
  for (const MountRule& rule : info.policy.mounts) {
    const Resolved source = TRY(sys::resolve(rule.source));
    if (std::ranges::binary_search(info.mount_sources, source.path)) {
      policy.mounts.push_back(rule);
    } else if (!rule.optional) {
      return moved(rule.source, source.path);
    }
  }
  return policy;
}

class KeeperStart {
 public:
  KeeperStart(Caller caller, const Session& session)
      : caller_(std::move(caller)), session_(session), workspace_(session) {
    const SessionInfo& info = session.info();
    caller_.directory =
        sys::exists(info.directory) ? info.directory : info.workspace.value_or(HostPath());
  }

  Result<> run(sys::Channel& first_client) {
    const Duration patience = TRY(idle_timeout(caller_));
    sys::SignalQueue signals = TRY(sys::SignalQueue::open({SIGTERM, SIGINT, SIGHUP, SIGQUIT}));
    policy_ = TRY(pinned_policy(session_.info()));
    const LayerStore layers{workspace_.can_hold_layers() || tmpfs_can_hold_overlay(), std::nullopt};
    facts_ = TRY(survey_host(caller_, {policy_, session_.info().own_files, "python3", layers}));
    if (const auto cache = PackageCache::locate(caller_))
      packages_ = cache->open(session_.packages());
    const Result<Cgroup> acquired = TRY(provide_cgroup(policy_, facts_, true));
    const Cgroup* cgroup = acquired ? &*acquired : nullptr;
    gain_access_to_own_files();

    RunningSandbox started = TRY(start_or_fall_back(cgroup));
    const Fd socket = TRY(sys::listen_at(session_.fd(), kKeeperSocket, SOCK_SEQPACKET));
    Keeper({session_, plan_, cgroup, started, workspace_, [this] { return current_guards(); },
            socket.get(), signals, patience})
        .serve(std::move(first_client));
    return {};
  }

 private:
  Result<RunningSandbox> start_or_fall_back(const Cgroup* cgroup) {
    auto running = start_sandbox(cgroup);
    if (running || running.error().subject != kOverlaySubject) return running;
    // A copy would need far more room than the overlay lacks.
    if (sys::is_for_lack_of_room(running.error())) return running;
    policy_.workspace_mode = WorkspaceMode::copy;
    return start_sandbox(cgroup);
  }

  Result<RunningSandbox> start_sandbox(const Cgroup* cgroup) {
    policy_.workspace_mode =
        TRY(workspace_.prepare(plan_workspace(policy_, facts_), facts_.repository));
    Invocation standing;
    standing.support.for_session = true;
    if (packages_) standing.support.packages = packages_->directory;
    Plan single = TRY(make_plan(policy_, facts_, standing));
    guards_ = guards_of(single);
    plan_ = plan_session(std::move(single), TRY(sys::resolve(session_.files())).path,
                         workspace_.can_hold_layers());
    // The copy must have the places that things are mounted on.
    TRY(workspace_.catch_up(plan_, guards_));
    return RunningSandbox::start(plan_, cgroup);
  }

  Result<std::vector<Step>> current_guards() {
    is_plan_outdated_ = TRY(resurvey_protected_paths(facts_, policy_)) || is_plan_outdated_;
    if (is_plan_outdated_) guards_ = guards_of(TRY(make_plan(policy_, facts_, {})));
    is_plan_outdated_ = false;
    return guards_;
  }

  Caller caller_;
  const Session& session_;
  KeptWorkspace workspace_;
  Policy policy_;
  HostFacts facts_;
  std::optional<Packages> packages_;
  Plan plan_;
  std::vector<Step> guards_;
  bool is_plan_outdated_ = false;
};

Result<> keep_until_done(const std::string& name, sys::Channel& first_client) {
  const Caller caller = TRY(identify_caller());
  const Session session = TRY(open_session(caller, name));
  const Fd lock = TRY(session.lock_as_keeper(true));
  return KeeperStart(caller, session).run(first_client);
}

}  // namespace

int keep_session(const std::string& name) {
  ::prctl(PR_SET_NAME, "sandtrap");
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  sys::Channel first_client{Fd(kFirstClientDescriptor)};
  const auto kept = keep_until_done(name, first_client);
  if (kept) return 0;
  const Error& error = kept.error();
  std::ignore = sys::send_message(
      first_client,
      fields_of(may_be_the_hosts_fault(error) ? diagnose(error, read_kernel_facts()) : error));
  return exit_status::kOwnFailure;
}

}  // namespace sandtrap
