#include "app/keeper_main.hpp"

#include <sys/prctl.h>

#include <tuple>

#include "app/session_plan.hpp"
#include "app/sessions.hpp"
#include "confine/identity.hpp"
#include "confine/root.hpp"
#include "network/broker.hpp"
#include "plan/layout.hpp"
#include "session/client/keeper_link.hpp"
#include "session/keeper/keeper.hpp"
#include "survey/diagnosis.hpp"
#include "sys/file.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"

namespace sandtrap {
namespace {

Result<Duration> idle_timeout(const Caller& caller) {
  auto timeout = parse_duration(caller.environment.get(kIdleVariable).value_or("10m"));
  return timeout ? timeout : within(kIdleVariable, timeout.error());
}

class KeeperStart {
 public:
  KeeperStart(const Session& session, SessionSurvey survey)
      : session_(session), survey_(std::move(survey)), workspace_(session) {}

  Result<> run(sys::Channel& first_client, sys::SignalQueue& signals) {
    const Caller& caller = survey_.facts.caller;
    const Duration patience = TRY(idle_timeout(caller));
    const auto cache = PackageCache::locate(caller);
    const auto packages = cache ? cache->open(session_.packages()) : std::nullopt;
    if (packages) survey_.request.support.packages = packages->directory;
    const Result<Cgroup> acquired =
        TRY(provide_cgroup(survey_.policy, survey_.facts, Lifetime::session));
    const Cgroup* cgroup = acquired ? &*acquired : nullptr;
    gain_access_to_own_files();

    const auto sandbox = TRY(start_or_fall_back(cgroup));
    const Fd socket = TRY(sys::listen_at(session_.fd(), kKeeperSocket, SOCK_SEQPACKET));
    Keeper({session_, plan_, cgroup, *sandbox, workspace_, [this] { return update_guards(); },
            socket.get(), signals, patience})
        .serve(std::move(first_client));
    return {};
  }

 private:
  Result<std::unique_ptr<Sandbox>> start_or_fall_back(const Cgroup* cgroup) {
    auto sandbox = start_sandbox(cgroup);
    if (sandbox || sandbox.error().subject != kOverlaySubject) return sandbox;
    // A copy would need far more room than the overlay lacks.
    if (sys::is_for_lack_of_room(sandbox.error())) return sandbox;
    survey_.policy.workspace_mode = WorkspaceMode::copy;
    return start_sandbox(cgroup);
  }

  Result<std::unique_ptr<Sandbox>> start_sandbox(const Cgroup* cgroup) {
    auto& [policy, facts, request] = survey_;
    policy.workspace_mode =
        TRY(workspace_.prepare(plan_workspace(policy, facts), facts.repository));
    plan_ = TRY(plan_sandbox(policy, facts, request));
    // The copy must have the places that things are mounted on.
    TRY(workspace_.catch_up(plan_));
    auto sandbox = TRY(Sandbox::start({plan_, cgroup, TRY(start_broker(plan_))}, nullptr));
    TRY(sandbox->await_quiet());
    return sandbox;
  }

  Result<> update_guards() {
    auto& [policy, facts, request] = survey_;
    are_guards_outdated_ = TRY(resurvey_protected_paths(facts, policy)) || are_guards_outdated_;
    if (are_guards_outdated_) plan_.guards = TRY(plan_sandbox(policy, facts, request)).guards;
    are_guards_outdated_ = false;
    return {};
  }

  const Session& session_;
  SessionSurvey survey_;
  KeptWorkspace workspace_;
  SandboxPlan plan_;
  bool are_guards_outdated_ = false;
};

Result<> keep_until_done(const std::string& name, sys::Channel& first_client) {
  const Caller caller = TRY(identify_caller());
  const Session session = TRY(open_session(caller, name));
  const Fd lock = TRY(session.lock_as_keeper(true));
  sys::SignalQueue signals = TRY(sys::SignalQueue::open({SIGTERM, SIGINT, SIGHUP, SIGQUIT}));
  return KeeperStart(session, TRY(SessionSurvey::of(caller, session.info(), session.path())))
      .run(first_client, signals);
}

}  // namespace

int keep_session(const std::string& name) {
  ::prctl(PR_SET_NAME, "sandtrap");
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  sys::Channel first_client{Fd(sys::kInheritedChannel)};
  const auto kept = keep_until_done(name, first_client);
  if (kept) return 0;
  const Error& error = kept.error();
  std::ignore = send(
      first_client,
      sys::Failed{may_be_the_hosts_fault(error) ? diagnose(error, read_kernel_facts()) : error});
  return exit_status::kOwnFailure;
}

}  // namespace sandtrap
