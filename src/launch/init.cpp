#include "launch/init.hpp"

#include <sys/prctl.h>

#include <cstring>
#include <tuple>

#include "confine/identity.hpp"
#include "confine/namespaces.hpp"
#include "confine/root.hpp"
#include "launch/messages.hpp"
#include "launch/reaper.hpp"
#include "launch/spawn.hpp"
#include "sys/mount.hpp"

namespace sandtrap {
namespace {

/// The kernel ends every process of a pid namespace with its init, so this one tie is enough.
Result<> die_with_supervisor(const sys::Channel& channel) {
  TRY(checked(::prctl(PR_SET_PDEATHSIG, SIGKILL), "tie the sandbox's life to sandtrap's"));
  // It may have died before the tie was made.
  if (channel.has_hung_up()) return fail_with_errno(ESRCH, "reach the supervisor");
  return {};
}

Result<> close_inherited_descriptors(const InitSettings& settings) {
  std::vector<int> kept{settings.channel.fd()};
  for (const StreamSource& source : settings.stdio.sources) kept.push_back(source.fd);
  return sys::close_all_but(std::move(kept));
}

/// Growing the table while a second thread shares it waits out an RCU grace period: milliseconds.
void reserve_descriptors(const InitSettings& settings) {
  constexpr int kSpare = 64;
  const Fd highest(::fcntl(settings.channel.fd(), F_DUPFD_CLOEXEC,
                           static_cast<int>(settings.plan.steps.size()) + kSpare));
}

/// Init is a copy of the supervisor. Being non-dumpable keeps others out of its memory, but
/// /proc/1/cmdline is public.
Result<> forget_the_caller() {
  TRY(checked(::prctl(PR_SET_DUMPABLE, 0), "make init non-dumpable"));
  // On the initial stack, argv's array ends just before environ's, which sandtrap never changes.
  for (char** argument = environ - 2; *argument != program_invocation_name; --argument) {
    ::explicit_bzero(*argument, std::strlen(*argument));
  }
  for (char** variable = environ; *variable != nullptr; ++variable) {
    ::explicit_bzero(*variable, std::strlen(*variable));
  }
  return {};
}

Result<> enter_directory(const SandboxPath& directory) {
  if (::chdir(directory.c_str()) == 0) return {};
  Failure failure =
      fail_with_errno(errno, formatted("start in {}", directory), ErrorCode::invalid_path);
  failure.value().hint = "name a directory that the sandbox sees with --chdir";
  return failure;
}

class Init {
 public:
  explicit Init(const InitSettings& settings)
      : settings_(settings), plan_(settings.plan), channel_(settings.channel) {}

  Result<> run() {
    TRY(close_inherited_descriptors(settings_));
    TRY(die_with_supervisor(channel_));
    // Out of the caller's session, the caller's terminal is out of reach.
    TRY(checked(::setsid(), "start a session"));
    const WorkspaceMode mode = TRY(build_sandbox());
    TRY(connect_streams());
    TRY(drop_privileges());
    TRY(forget_the_caller());
    TRY(enter_directory(plan_.directory));

    Reaper reaper = TRY(Reaper::create(channel_, terminal_.get()));
    TRY(send(channel_, {Report::Kind::ready, static_cast<int>(mode)}));
    const auto spawned =
        spawn_command({plan_, settings_.filter, settings_.callers_signal_mask, terminal_.get()});
    if (!spawned) return send(channel_, {Report::Kind::not_started, 0, spawned.error()});
    if (const auto* fault = std::get_if<ExecFault>(&*spawned)) {
      return send(channel_, {Report::Kind::not_started, 0, fault->error, fault->missing});
    }
    return reaper.serve(std::get<pid_t>(*spawned));
  }

 private:
  Result<WorkspaceMode> build_sandbox() {
    reserve_descriptors(settings_);
    std::optional<PendingNetwork> network;
    if (plan_.network == NetworkMode::none) network.emplace();

    Sources sources(plan_);
    TRY(take_identity(sources));
    TRY(sources.open());
    TRY(set_host_name());
    TRY(enter_cgroup_namespace());
    const Root root = TRY(enter_new_root(plan_, std::move(sources)));
    TRY(send(channel_, {Report::Kind::scratch}, root.scratch.get()));
    if (network) TRY(network->enter());
    return root.workspace_mode;
  }

  Result<> take_identity(Sources& sources) {
    if (plan_.identity.differs_from_caller) {
      TRY(receive_request(channel_));
    } else {
      TRY(write_id_maps("self", plan_.identity));
    }
    TRY(sys::make_all_private());
    if (const auto& path = settings_.stdio.input_path) {
      if (auto view = open_input_view(*path)) input_view_ = std::move(*view);
    }
    if (!plan_.identity.differs_from_caller) return {};
    std::ignore = sources.open();
    TRY(become(plan_.identity));
    // A change of ids undoes the tie.
    return die_with_supervisor(channel_);
  }

  Result<> connect_streams() {
    auto sources = settings_.stdio.sources;
    if (input_view_) {
      TRY(send(channel_, {Report::Kind::input_view}, input_view_.get()));
      sources[STDIN_FILENO].fd = input_view_.get();
    }
    if (const auto& wanted = settings_.stdio.terminal) {
      Pty pty = TRY(open_pty(*wanted));
      TRY(send(channel_, {Report::Kind::terminal}, pty.master.get()));
      terminal_ = std::move(pty.slave);
    }
    return install_streams(sources, terminal_.get());
  }

  const InitSettings& settings_;
  const Plan& plan_;
  const sys::Channel& channel_;
  Fd input_view_;
  Fd terminal_;
};

}  // namespace

int run_init(const InitSettings& settings) {
  const auto outcome = Init(settings).run();
  if (outcome) return 0;
  std::ignore = send(settings.channel, {Report::Kind::failed, 0, outcome.error()});
  return 1;
}

}  // namespace sandtrap
