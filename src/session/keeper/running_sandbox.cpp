#include "session/keeper/running_sandbox.hpp"

#include "inside/init.hpp"

namespace sandtrap {
namespace {

Result<ReceivedReport> await_report(Sandbox& sandbox) {
  for (bool has_come = false; !has_come;) {
    sys::Poller poller;
    poller.when_readable(sandbox.channel().fd(), [&] { has_come = true; });
    sandbox.watch(poller, [](LimitKind) {});
    TRY(poller.wait());
  }
  auto received = TRY(receive_report(sandbox.channel()));
  if (!received)
    return fail(ErrorCode::setup_failed, "the sandbox's init ended unexpectedly",
                "it may need more --memory");
  const Report& report = received->report;
  if (report.kind == Report::Kind::failed || report.kind == Report::Kind::not_started)
    return Failure(report.error);
  return std::move(*received);
}

}  // namespace

Result<RunningSandbox> RunningSandbox::start(const Plan& plan, const Cgroup* cgroup) {
  const Stdio none;
  const sigset_t unused{};
  auto sandbox =
      TRY(Sandbox::start(plan, cgroup, [&](const sys::Channel& keeper, sys::Channel* broker) {
        return run_init({plan, none, unused, keeper, broker});
      }));
  std::vector<Fd> handles;
  std::optional<SyscallListener> listener;
  for (Report::Kind kind{}; kind != Report::Kind::quiet;) {
    ReceivedReport received = TRY(await_report(*sandbox));
    kind = received.report.kind;
    if (kind == Report::Kind::namespaces) {
      handles = std::move(received.descriptors);
    } else if (kind == Report::Kind::listener) {
      listener.emplace(received.take_descriptor(), plan.syscalls);
    } else {
      TRY(sandbox->take(std::move(received)));
    }
  }
  handles.resize(3);
  Renewal renewal = TRY(
      Renewal::open(plan, {std::move(handles[0]), std::move(handles[1]), std::move(handles[2])}));
  return RunningSandbox{std::move(sandbox), std::move(renewal), std::move(listener)};
}

}  // namespace sandtrap
