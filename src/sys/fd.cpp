#include "sys/fd.hpp"

#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <climits>

namespace sandtrap {

Fd& Fd::operator=(Fd&& other) noexcept {
  if (this != &other) {
    close();
    number_ = other.release();
  }
  return *this;
}

void Fd::close() {
  if (number_ >= 0) ::close(release());
}

namespace sys {

Result<Pipe> make_pipe() {
  std::array<int, 2> ends{};
  TRY(checked(::pipe2(ends.data(), O_CLOEXEC), "create a pipe"));
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

Result<Fd> duplicate(int fd) {
  return checked_fd(::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "duplicate a descriptor");
}

Result<FileStatus> status_of(int fd) {
  FileStatus status{};
  TRY(checked(::fstat(fd, &status), "examine descriptor {}", fd));
  return status;
}

bool same_file(const FileStatus& left, const FileStatus& right) {
  return left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}

Result<> set_nonblocking(int fd) {
  const int flags = TRY(checked(::fcntl(fd, F_GETFL), "read a descriptor's flags"));
  return ensure(::fcntl(fd, F_SETFL, flags | O_NONBLOCK), "set a descriptor's flags");
}

Result<> write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return fail_with_errno(errno, "write", ErrorCode::io_error);
    }
  }
  return {};
}

std::string path_through_proc(int fd) { return formatted("/proc/self/fd/{}", fd); }

Result<> close_all_but(std::vector<int> kept) {
  kept.push_back(INT_MAX);
  std::ranges::sort(kept);
  long first = STDERR_FILENO + 1;
  for (const long fd : kept) {
    if (fd > first) TRY(checked(::syscall(SYS_close_range, first, fd - 1, 0), "call close_range"));
    first = std::max(first, fd + 1);
  }
  return {};
}

Result<> fill_standard_streams() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(fd, F_GETFD) < 0) TRY(checked(::open("/dev/null", O_RDWR), "open /dev/null"));
  }
  return {};
}

}  // namespace sys
}  // namespace sandtrap
