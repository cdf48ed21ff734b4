#include "inside/stdio.hpp"

#include "sys/file.hpp"

namespace sandtrap {

std::vector<int> Stdio::descriptors() const {
  std::vector<int> all;
  all.reserve(sources.size() + attached.size());
  for (const StreamSource& source : sources) all.push_back(source.fd.get());
  for (const sys::PassedFd& each : attached) all.push_back(each.get());
  return all;
}

Result<Pty> open_free_pty(int devpts, const TerminalSettings& settings) {
  Fd master = TRY(sys::open_at(devpts, "ptmx", O_RDWR | O_NONBLOCK));
  const int unlocked = 0;
  TRY(checked(::ioctl(master.get(), TIOCSPTLCK, &unlocked), "unlock the pty"));
  Fd slave = TRY(checked_fd(::ioctl(master.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC),
                            "open the pty"));
  // A pty refuses the parity and character size of a serial line, and takes the rest.
  if (::tcsetattr(slave.get(), TCSANOW, &settings.modes) != 0 && errno != EINVAL) {
    return fail_with_errno(errno, "set the pty's modes");
  }
  TRY(checked(::ioctl(slave.get(), TIOCSWINSZ, &settings.size), "set the pty's size"));
  return Pty{std::move(master), std::move(slave)};
}

Result<> install_streams(const std::array<StreamSource, 3>& sources, int terminal) {
  Fd null_device;
  int target = STDIN_FILENO;
  for (const auto& [kind, passed] : sources) {
    int fd = passed.get();
    if (kind == StreamSource::Kind::null_device) {
      if (!null_device) null_device = TRY(sys::open_at(AT_FDCWD, "/dev/null", O_RDWR));
      fd = null_device.get();
    }
    if (kind == StreamSource::Kind::terminal) fd = terminal;
    TRY(checked(::dup2(fd, target), "set up standard stream {}", target));
    ++target;
  }
  return {};
}

}  // namespace sandtrap
