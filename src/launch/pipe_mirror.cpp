#include "launch/pipe_mirror.hpp"

#include <sys/ioctl.h>

#include <bit>
#include <climits>

#include "sys/file.hpp"

namespace sandtrap {

Result<PipeMirror> PipeMirror::create(int source, sys::Pipe image) {
  PipeMirror mirror(source, std::move(image), TRY(sys::open_at(AT_FDCWD, "/dev/null", O_WRONLY)));
  // What is there already must be there for a command that looks at once.
  mirror.renew();
  return mirror;
}

void PipeMirror::watch(sys::Poller& poller) {
  if (!image_.write_end) return;
  if (shown_ > 0) {
    poller.when_writable(image_.write_end.get(), [this] { renew(); });
  } else {
    poller.when_readable(source_, [this] { renew(); });
  }
}

bool PipeMirror::settle() {
  // The command can write to the image too, so there may be more in it than was shown.
  const std::size_t unread = std::min(discard(image(), INT_MAX), shown_);
  if (unread < shown_) discard(source_, shown_ - unread);
  shown_ = 0;
  return unread == 0;
}

/// A pipe tells its writer of a read only by ceasing to be full. So the image is given no more
/// room than will be filled, and the least there is for a command that reads in small pieces.
void PipeMirror::renew() {
  const bool keeps_up = settle();
  const auto room = keeps_up ? std::bit_floor(static_cast<unsigned>(bytes_waiting())) : 0U;
  const int image = image_.write_end.get();
  // Growing fails once the user's pipes have used up their share of memory.
  if (::fcntl(image, F_SETPIPE_SZ, std::max<unsigned>(room, PIPE_BUF)) < 0)
    ::fcntl(image, F_SETPIPE_SZ, PIPE_BUF);

  const ssize_t count = ::tee(source_, image, INT_MAX, SPLICE_F_NONBLOCK);
  if (count < 0 && errno != EAGAIN) error_ = errno;
  if (count > 0) shown_ = static_cast<std::size_t>(count);
  if (count == 0 || error_) image_.write_end.close();
}

int PipeMirror::bytes_waiting() const {
  int count = 0;
  ::ioctl(source_, FIONREAD, &count);
  return count;
}

/// Not by reading: the source cannot be made non-blocking, and another reader may have emptied it.
std::size_t PipeMirror::discard(int pipe, std::size_t most) {
  const ssize_t count = ::splice(pipe, nullptr, void_.get(), nullptr, most, SPLICE_F_NONBLOCK);
  if (count < 0 && errno != EAGAIN) error_ = errno;
  return count < 0 ? 0 : static_cast<std::size_t>(count);
}

}  // namespace sandtrap
