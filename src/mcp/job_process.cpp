#include "mcp/job_process.hpp"

#include <sys/prctl.h>

#include <tuple>

#include "supervise/outcome.hpp"
#include "sys/file.hpp"
#include "sys/memory_file.hpp"

namespace sandtrap::mcp {
namespace {

constexpr std::size_t kMostComplaints = 16U << 10U;

/// Unlike a pipe, it needs no feeding.
Result<Fd> file_holding(std::string_view bytes) {
  return bytes.empty() ? sys::open_at(AT_FDCWD, "/dev/null", O_RDONLY)
                       : sys::make_memory_file(bytes);
}

Result<> become_sandtrap(const Strings& words, const std::array<int, 3>& streams, pid_t server) {
  for (const int number : {STDERR_FILENO, STDOUT_FILENO, STDIN_FILENO})
    TRY(checked(::dup2(streams.at(static_cast<std::size_t>(number)), number), "pass on a stream"));
  TRY(checked(::prctl(PR_SET_PDEATHSIG, SIGKILL), "tie the call to the server"));
  if (::getppid() != server) return fail_with_errno(ESRCH, "tie the call to the server");
  Strings arguments{"sandtrap"};
  arguments.insert(arguments.end(), words.begin(), words.end());
  ::execv("/proc/self/exe", sys::as_c_array(arguments).data());
  return fail_with_errno(errno, "start the call");
}

}  // namespace

Result<JobProcess> JobProcess::start(const Job& job, const sigset_t& signal_mask) {
  const Fd input = TRY(file_holding(job.input));
  sys::Pipe output = TRY(sys::make_pipe());
  sys::Pipe errors = TRY(sys::make_pipe());
  const pid_t server = ::getpid();
  auto child = sys::Child::start(0, [&] {
    ::sigprocmask(SIG_SETMASK, &signal_mask, nullptr);
    const auto failed = become_sandtrap(
        job.words, {input.get(), output.write_end.get(), errors.write_end.get()}, server);
    std::ignore = sys::write_all(errors.write_end.get(), failed.error().message);
    return exit_status::kOwnFailure;
  });
  if (!child) return fail_with_errno(child.error().errno_value, "start the call");
  return JobProcess(std::move(*child), std::move(output.read_end), std::move(errors.read_end), job);
}

void JobProcess::watch(sys::Poller& poller) {
  if (output_) poller.when_readable(output_.get(), [this] { take_output(); });
  if (errors_) {
    poller.when_readable(errors_.get(), [this] {
      const auto piece = read_piece(errors_.get());
      if (!piece) return errors_.close();
      end_.complaints.append(*piece, 0, kMostComplaints - end_.complaints.size());
    });
  }
  if (!has_exited_) poller.when_readable(child_.pidfd(), [this] { has_exited_ = true; });
}

void JobProcess::take_output() {
  const auto piece = read_piece(output_.get());
  if (!piece) return output_.close();
  const std::size_t room = keep_ - end_.output.size();
  end_.output.append(*piece, 0, room);
  end_.is_cut = piece->size() > room;
}

JobEnd JobProcess::finish() {
  if (!has_exited_) child_.kill();
  const auto reaped = child_.reap();
  end_.succeeded = reaped && reaped->wait_status == 0 && !end_.is_cut;
  return std::move(end_);
}

std::optional<std::string> read_piece(int fd) {
  std::string piece(std::size_t{64} << 10U, '\0');
  const ssize_t size = ::read(fd, piece.data(), piece.size());
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return "";
  if (size <= 0) return std::nullopt;
  piece.resize(static_cast<std::size_t>(size));
  return piece;
}

}  // namespace sandtrap::mcp
