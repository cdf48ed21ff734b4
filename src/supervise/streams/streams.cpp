#include "supervise/streams/streams.hpp"

#include <sys/socket.h>
#include <sys/sysmacros.h>

namespace sandtrap {
namespace {

constexpr std::array<std::string_view, 3> kNames{"standard input", "standard output",
                                                 "standard error"};

int socket_option(int fd, int name) {
  int value = -1;
  socklen_t size = sizeof value;
  ::getsockopt(fd, SOL_SOCKET, name, &value, &size);
  return value;
}

/// Any other socket could be connected anew, to somewhere in the host's network.
bool is_local_connection(int fd) {
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  return socket_option(fd, SO_DOMAIN) == AF_UNIX && socket_option(fd, SO_TYPE) == SOCK_STREAM &&
         ::getpeername(fd, reinterpret_cast<sockaddr*>(&peer), &size) == 0;
}

}  // namespace

struct Streams::Description {
  enum class Kind { null_device, terminal, local_connection, other };

  Kind kind;
  sys::FileStatus status;
};

Result<Streams::Description> Streams::describe(int fd) {
  using enum Description::Kind;
  const sys::FileStatus status = TRY(sys::status_of(fd));
  if (S_ISDIR(status.st_mode)) {
    return fail(ErrorCode::unsafe_path,
                formatted("{} is a directory, which would be a way out of the sandbox",
                          kNames.at(static_cast<std::size_t>(fd))),
                "redirect a file, or show the directory with --ro");
  }
  if (S_ISCHR(status.st_mode)) {
    if (status.st_rdev == makedev(1, 3)) return Description{null_device, status};
    if (::isatty(fd) == 1) return Description{terminal, status};
  }
  const bool passes = S_ISSOCK(status.st_mode) && is_local_connection(fd);
  return Description{passes ? local_connection : other, status};
}

Result<Streams> Streams::prepare(const SandboxOutline& sandbox, const CommandPlan& plan,
                                 const std::vector<int>& attached) {
  Streams streams(sandbox, plan);
  streams.stdio_.attached.assign(attached.begin(), attached.end());
  const Description output = TRY(describe(STDOUT_FILENO));
  const Description errors = TRY(describe(STDERR_FILENO));
  TRY(streams.prepare_input(TRY(describe(STDIN_FILENO))));
  TRY(streams.prepare_output(STDOUT_FILENO, output));

  // Through one pipe, the two keep their order in the file that they share.
  if (streams.outputs_[0] && !plan.captures_output &&
      sys::same_file(output.status, errors.status)) {
    streams.stdio_.sources[STDERR_FILENO] = streams.stdio_.sources[STDOUT_FILENO];
  } else {
    TRY(streams.prepare_output(STDERR_FILENO, errors));
  }
  return streams;
}

/// There is one pty. A stream on a second terminal is relayed like a file.
bool Streams::use_terminal(int fd, const Description& stream) {
  if (stream.kind != Description::Kind::terminal) return false;
  if (terminal_fd_) {
    unsigned first = 0;
    unsigned second = 0;
    ::ioctl(*terminal_fd_, TIOCGDEV, &first);
    ::ioctl(fd, TIOCGDEV, &second);
    if (first != second) return false;
  } else {
    TerminalSettings settings{};
    if (::tcgetattr(fd, &settings.modes) != 0) return false;
    ::ioctl(fd, TIOCGWINSZ, &settings.size);
    stdio_.terminal = settings;
    terminal_fd_ = fd;
  }
  stdio_.sources.at(static_cast<std::size_t>(fd)) = {StreamSource::Kind::terminal};
  return true;
}

Result<sys::Pipe> Streams::make_pipe() const {
  sys::Pipe pipe = TRY(sys::make_pipe());
  // Only its owner can reopen a pipe as /dev/stdout.
  if (const Identity& identity = sandbox_->identity; identity.differs_from_caller) {
    TRY(checked(::fchown(pipe.read_end.get(), identity.host_uid, identity.host_gid),
                "hand a pipe to user {}", identity.host_uid));
  }
  return pipe;
}

Result<> Streams::prepare_input(const Description& stream) {
  StreamSource& source = stdio_.sources[STDIN_FILENO];
  const int access = ::fcntl(STDIN_FILENO, F_GETFL) & (O_ACCMODE | O_PATH);
  const bool readable = access == O_RDONLY || access == O_RDWR;
  if (stream.kind == Description::Kind::null_device || !readable || !plan_->reads_input) {
    source = {StreamSource::Kind::null_device};
    return {};
  }
  if (use_terminal(STDIN_FILENO, stream)) return {};
  if (stream.kind == Description::Kind::local_connection) {
    source.fd = STDIN_FILENO;
    return {};
  }
  input_ = TRY(stand_in_for_input(stream.status.st_mode));
  source.fd = input_->fd();
  return {};
}

Result<std::unique_ptr<Input>> Streams::stand_in_for_input(mode_t type) const {
  if (S_ISFIFO(type)) return mirror_input_pipe(TRY(make_pipe()));
  // A file may have been deleted, or be one that the caller could not open again.
  if (S_ISREG(type)) {
    if (auto view = view_input_file()) return view;
  }
  return relay_input(TRY(make_pipe()));
}

Result<> Streams::prepare_output(int fd, const Description& stream) {
  StreamSource& source = stdio_.sources.at(static_cast<std::size_t>(fd));
  const Limit<Bytes> limit = plan_->limits.max_output;
  Fd sink;
  if (!plan_->captures_output) {
    if (use_terminal(fd, stream)) return {};
    if (stream.kind == Description::Kind::null_device) {
      source = {StreamSource::Kind::null_device};
      return {};
    }
    // In a session, a server could hold the caller's socket open for ever.
    if (stream.kind == Description::Kind::local_connection && !limit &&
        sandbox_->lifetime == Lifetime::one_command) {
      source.fd = fd;
      return {};
    }
    sink = TRY(sys::duplicate(fd));
  }
  sys::Pipe pipe = TRY(make_pipe());
  TRY(sys::set_nonblocking(pipe.read_end.get()));
  outputs_.at(static_cast<std::size_t>(fd - STDOUT_FILENO))
      .emplace(std::move(pipe.read_end), std::move(sink), limit);
  source.fd = command_ends_.emplace_back(std::move(pipe.write_end)).get();
  return {};
}

void Streams::watch(sys::Poller& poller) {
  if (input_ && input_flows_) input_->watch(poller);
  for (auto& output : outputs_) {
    if (output) output->watch(poller);
  }
}

void Streams::wind_down() {
  if (input_) {
    if (auto finished = input_->finish(); !finished) input_error_ = std::move(finished.error());
    input_.reset();
  }
  for (auto& output : outputs_) {
    if (output) output->drain();
  }
}

bool Streams::finished() const {
  return std::ranges::all_of(outputs_,
                             [](const auto& output) { return !output || output->finished(); });
}

std::vector<Fd> Streams::take_unfinished() {
  std::vector<Fd> sources;
  for (auto& output : outputs_) {
    if (output) sources.push_back(output->take_unfinished());
  }
  return sources;
}

void Streams::conclude(Outcome& outcome) {
  if (!outcome.error) outcome.error = input_error_;
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    auto& output = outputs_.at(i);
    if (!output) continue;
    const bool is_undelivered = !output->finished();
    output->abandon();
    outcome.output.at(i).truncated = output->truncated() || is_undelivered;
    if (plan_->captures_output) outcome.output.at(i).bytes = output->take_captured();
    if (const auto reason = output->error(); reason && !outcome.error) {
      outcome.error =
          fail_with_errno(*reason, formatted("write the command's {}", kNames.at(i + 1)),
                          ErrorCode::io_error)
              .value();
    }
  }
}

}  // namespace sandtrap
