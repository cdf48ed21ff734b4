#include "session/client/keeper_link.hpp"

#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <tuple>

#include "session/store/reserve.hpp"
#include "supervise/limits/cgroup_parent.hpp"
#include "sys/file.hpp"
#include "sys/poller.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"

namespace sandtrap {
namespace {

using namespace std::chrono_literals;

Result<sys::Channel> dial(const Session& session) {
  return sys::Channel(TRY(sys::connect_to(session.fd(), kKeeperSocket, SOCK_SEQPACKET)));
}

Result<std::optional<sys::Message>> receive_tagged(const sys::Channel& channel,
                                                   std::string_view tag) {
  auto message = TRY(sys::receive_message(channel));
  if (!message) return message;
  const std::string found = message->take();
  if (found == tag::kError) return Failure(take_error(*message));
  if (found != tag) return fail_with_errno(EBADMSG, "understand the session's keeper");
  return message;
}

/// Nothing if there is no keeper at the other end, or it is just leaving.
Result<std::optional<KeeperLink>> greeted(Result<sys::Channel> channel) {
  auto hello = channel ? TRY(receive_tagged(*channel, tag::kHello)) : std::nullopt;
  if (!hello) return std::optional<KeeperLink>();
  std::string route;
  Plan sandbox = TRY(take_greeting(*hello, route));
  return std::optional(KeeperLink{std::move(*channel), std::move(route), std::move(sandbox)});
}

/// The keeper sees the machine as the session's creator did, and of this client's variables only
/// those that say how to get a cgroup or reach the network.
Strings keepers_environment(const Session& session, const Caller& caller) {
  auto variables = session.info().environment;
  variables["XDG_STATE_HOME"] = (session.path() / "../../..").str();
  std::vector<std::string_view> of_the_moment{kCgroupVariable, kIdleVariable, "SANDTRAP"};
  of_the_moment.insert(of_the_moment.end(), kRouteVariables.begin(), kRouteVariables.end());
  for (const std::string_view name : of_the_moment) {
    if (const auto value = caller.environment.get(name)) variables[std::string(name)] = *value;
  }
  Strings environment;
  for (const auto& [name, value] : variables)
    environment.push_back(formatted("{}={}", name, value));
  return environment;
}

/// Leaves behind all that tied this process to its caller.
Result<> become_keeper(const Session& session, const Caller& caller, int first_client) {
  const Strings arguments{"sandtrap", kKeeperVerb, session.name()};
  const Strings environment = keepers_environment(session, caller);
  const Fd null_device = TRY(sys::open_at(AT_FDCWD, "/dev/null", O_RDWR));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    TRY(checked(::dup2(null_device.get(), stream), "let go of a standard stream"));
  TRY(checked(::dup2(first_client, kFirstClientDescriptor), "pass on a descriptor"));
  TRY(checked(::fcntl(kFirstClientDescriptor, F_SETFD, 0), "pass on a descriptor"));
  TRY(sys::close_all_but({kFirstClientDescriptor}));
  TRY(checked(::chdir("/"), "leave the current directory"));
  for (int signal = 1; signal < SIGRTMIN; ++signal) std::ignore = std::signal(signal, SIG_DFL);
  ::execve("/proc/self/exe", sys::as_c_array(arguments).data(),
           sys::as_c_array(environment).data());
  return fail_with_errno(errno, "start the session's keeper");
}

Result<sys::Channel> start_keeper(const Session& session, const Caller& caller) {
  auto ends = TRY(sys::Channel::make_pair());
  // Twice, so that it is nobody's child and can never get a terminal.
  const pid_t go_between = TRY(sys::fork_and_run([&] {
    if (::setsid() < 0) return 1;
    return sys::fork_and_run(
               [&] { return become_keeper(session, caller, ends.second.fd()) ? 0 : 1; })
               ? 0
               : 1;
  }));
  ::waitpid(go_between, nullptr, 0);
  return std::move(ends.first);
}

}  // namespace

Result<KeeperLink> KeeperLink::open(const Session& session, const Caller& caller) {
  if (auto connection = TRY(greeted(dial(session)))) return std::move(*connection);

  // Of many clients at once, one starts it and the rest find it.
  const Fd turn = TRY(sys::open_at(session.fd(), ".", O_RDONLY | O_DIRECTORY));
  TRY(sys::lock(turn.get(), true));
  if (auto connection = TRY(greeted(dial(session)))) return std::move(*connection);
  release_reserve_if_needed(session.path().parent());
  auto started = greeted(TRY(start_keeper(session, caller)));
  // Before any command can take that room.
  fill_reserve(session.path().parent());
  if (!started && sys::is_for_lack_of_room(started.error())) {
    started.error().code = ErrorCode::io_error;
    started.error().hint =
        "the state directory's disk is full: stop or remove another session, or delete a few files";
  }
  if (auto connection = TRY(std::move(started))) return std::move(*connection);
  return fail(ErrorCode::setup_failed,
              formatted("the keeper of the session {} ended as it started", session.name()),
              "try again, or see `sandtrap doctor`");
}

Result<sys::Message> KeeperLink::expect(std::string_view tag) const {
  auto message = TRY(receive_tagged(channel, tag));
  if (message) return std::move(*message);
  return fail(ErrorCode::setup_failed, "the session's keeper was killed",
              "run the command again; no file is lost");
}

Result<> stop_keeper(const Session& session, bool saves_variables) {
  // A signal works on a keeper of any version, and on one that no longer listens to its clients.
  const auto channel = dial(session);
  if (!channel) return {};
  const Fd keeper(
      static_cast<int>(::syscall(SYS_pidfd_open, TRY(sys::peer_of(channel->fd())).pid, 0)));
  // While the connection stands, the pid cannot have passed to another process.
  if (!keeper && !channel->has_hung_up())
    return fail_with_errno(errno, "reach the session's keeper");
  for (const int signal : {saves_variables ? SIGTERM : SIGQUIT, SIGKILL}) {
    if (!channel->has_hung_up() || session.has_keeper())
      ::syscall(SYS_pidfd_send_signal, keeper.get(), signal, nullptr, 0);
    if (!keeper || !session.has_keeper() ||
        sys::becomes_readable(keeper.get(), saves_variables ? 80s : 20s))
      return {};
  }
  return fail_with_errno(ETIMEDOUT, "stop the session's keeper");
}

void stop_keeper_if_idle(const Session& session) {
  const auto connection = greeted(dial(session));
  if (!connection || !*connection) return;
  std::ignore = sys::send_message((*connection)->channel, {tag::kRest});
  std::ignore = sys::receive_message((*connection)->channel);
}

void save_variables(const Session& session) {
  const auto connection = greeted(dial(session));
  if (!connection || !*connection) return;
  const sys::Channel& channel = (*connection)->channel;
  if (sys::send_message(channel, {tag::kSave})) sys::becomes_readable(channel.fd(), 60s);
}

}  // namespace sandtrap
