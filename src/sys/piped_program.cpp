#include "sys/piped_program.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "sys/file.hpp"
#include "sys/memory_file.hpp"

namespace sandtrap::sys {

Result<PipedProgram> PipedProgram::start(std::string_view input, Bounds bounds,
                                         const std::function<Result<>()>& execute) {
  // Unlike a pipe, a file needs no feeding.
  const Fd file =
      TRY(input.empty() ? open_at(AT_FDCWD, "/dev/null", O_RDONLY) : make_memory_file(input));
  Pipe output = TRY(make_pipe());
  Pipe errors = TRY(make_pipe());
  TRY(set_nonblocking(output.read_end.get()));
  TRY(set_nonblocking(errors.read_end.get()));
  const auto become_program = [&, parent = ::getpid()]() -> Result<> {
    TRY(checked(::dup2(errors.write_end.get(), STDERR_FILENO), "set up a stream"));
    TRY(checked(::dup2(output.write_end.get(), STDOUT_FILENO), "set up a stream"));
    TRY(checked(::dup2(file.get(), STDIN_FILENO), "set up a stream"));
    TRY(checked(::prctl(PR_SET_PDEATHSIG, SIGKILL), "tie the program's life to sandtrap's"));
    return ::getppid() == parent ? execute() : fail_with_errno(ESRCH, "reach sandtrap");
  };
  auto child = Child::start(0, [&] {
    std::ignore = write_all(errors.write_end.get(), become_program().error().message);
    return 126;
  });
  if (!child) return fail_with_errno(child.error().errno_value, "start a process");
  return PipedProgram(std::move(*child), std::move(output.read_end), std::move(errors.read_end),
                      bounds);
}

bool PipedProgram::Stream::read_some() {
  std::array<char, 65536> piece;
  const ssize_t count = ::read(pipe.get(), piece.data(), piece.size());
  if (count > 0) bytes.append(piece.data(), static_cast<std::size_t>(count));
  if (count == 0) pipe.close();
  return count > 0;
}

void PipedProgram::read_errors() {
  errors_.read_some();
  errors_.bytes.erase(0, errors_.bytes.size() - std::min(errors_.bytes.size(), bounds_.errors));
}

void PipedProgram::watch(Poller& poller) {
  poller.when_readable(output_.pipe.get(), [this] { output_.read_some(); });
  poller.when_readable(errors_.pipe.get(), [this] { read_errors(); });
  // The pipes may never end, since the program's own children can keep them open.
  poller.when_readable(process_.pidfd(), [this] {
    while (!has_overflowed() && output_.read_some()) continue;
    read_errors();
    has_exited_ = true;
  });
}

}  // namespace sandtrap::sys
