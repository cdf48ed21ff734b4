#include "launch/reaper.hpp"

#include <sys/wait.h>

#include "sys/poller.hpp"

namespace sandtrap {
namespace {

void signal_all(int signal) {
  // Anywhere but in a pid namespace of its own, this would reach all of the user's processes.
  if (::getpid() == 1) ::kill(-1, signal);
}

}  // namespace

Result<Reaper> Reaper::create(const sys::Channel& channel, int terminal) {
  return Reaper(channel, terminal, TRY(sys::SignalQueue::open({SIGCHLD})));
}

Result<> Reaper::serve(pid_t command) {
  command_ = command;
  while (!command_status_) {
    Result<> reaped;
    Result<> obeyed;
    sys::Poller poller;
    poller.when_readable(children_.fd(), [&] { reaped = reap(); });
    poller.when_readable(channel_.fd(), [&] { obeyed = take_request(); });
    TRY(poller.wait());
    TRY(reaped);
    TRY(obeyed);
  }
  rusage reaped{};
  ::getrusage(RUSAGE_CHILDREN, &reaped);
  return send(channel_, {Report::Kind::ended, *command_status_, {}, usage_of(reaped)});
}

Result<> Reaper::end_leftovers() const {
  int count = 0;
  for (pid_t reaped = 0; (reaped = ::waitpid(-1, nullptr, WNOHANG | __WALL)) >= 0; ++count) {
    if (reaped > 0) continue;
    signal_all(SIGKILL);
    ::waitpid(-1, nullptr, __WALL);
  }
  return count == 0 ? Result<>() : send(channel_, {Report::Kind::leftovers, count});
}

Result<> Reaper::reap() {
  children_.take();
  int status = 0;
  for (pid_t pid = 0;
       !command_status_ && (pid = ::waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
    if (pid != command_) continue;
    if (WIFSTOPPED(status)) {
      TRY(send(channel_, {Report::Kind::stopped, WSTOPSIG(status)}));
    } else {
      command_status_ = status;
    }
  }
  return {};
}

pid_t Reaper::foreground_group() const {
  if (parked_group_) return *parked_group_;
  const pid_t group = terminal_ < 0 ? -1 : ::tcgetpgrp(terminal_);
  return group > 1 && group != ::getpgrp() ? group : command_;
}

Result<> Reaper::take_request() {
  const auto request = TRY(receive_request(channel_));
  if (!request) return fail_with_errno(ESRCH, "reach the supervisor");
  if (command_status_) return {};
  // A target that has just ended is no error.
  switch (request->kind) {
    case Request::Kind::signal_command: ::kill(command_, request->signal); break;
    case Request::Kind::signal_foreground: ::killpg(foreground_group(), request->signal); break;
    case Request::Kind::signal_all: signal_all(request->signal); break;
    case Request::Kind::park:
      parked_group_ = foreground_group();
      if (::tcsetpgrp(terminal_, ::getpgrp()) == 0) return send(channel_, {Report::Kind::parked});
      break;
    case Request::Kind::unpark:
      // A shell may have handed the terminal on in the meantime.
      if (::tcgetpgrp(terminal_) == ::getpgrp()) ::tcsetpgrp(terminal_, foreground_group());
      parked_group_.reset();
      break;
    case Request::Kind::proceed: break;
  }
  return {};
}

}  // namespace sandtrap
