#pragma once

#include <poll.h>
#include <termios.h>

#include <array>
#include <optional>
#include <string>

#include "base/pinned.hpp"
#include "sys/fd.hpp"
#include "sys/file.hpp"
#include "sys/poller.hpp"
#include "sys/signals.hpp"

namespace sandtrap {

/// The caller's terminal. Its modes are put back on destruction.
class OuterTerminal : Pinned {
 public:
  struct RawOptions {
    bool keep_signals;            ///< Ctrl-C and Ctrl-Z still signal the caller's whole job.
    bool keep_output_processing;  ///< For the other programs of a pipeline.

    bool operator==(const RawOptions&) const = default;
  };

  static Result<Fd> open(int stream) {
    // A description of its own can be non-blocking without the caller's becoming so. After su,
    // /dev/tty is the only name that may be opened.
    const bool is_controlling = ::tcgetpgrp(stream) > 0;
    auto reopened =
        sys::open_at(AT_FDCWD, is_controlling ? "/dev/tty" : sys::path_through_proc(stream),
                     O_RDWR | O_NONBLOCK);
    return reopened ? std::move(reopened) : sys::duplicate(stream);
  }

  explicit OuterTerminal(Fd fd) : fd_(std::move(fd)) {}
  ~OuterTerminal() { restore(); }

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] termios modes() const {
    termios modes{};
    ::tcgetattr(fd(), &modes);
    return modes;
  }

  [[nodiscard]] bool is_raw() const { return raw_.has_value(); }

  /// Whether this process may read and change the terminal now.
  [[nodiscard]] bool is_ours() const {
    // Job control applies only to a controlling terminal.
    const pid_t foreground = ::tcgetpgrp(fd());
    return foreground < 0 || foreground == ::getpgrp();
  }

  [[nodiscard]] bool has_hung_up() const {
    pollfd state{fd(), 0, 0};
    return ::poll(&state, 1, 0) > 0;
  }

  /// What one read gives: a line in line mode, where empty means end of file.
  [[nodiscard]] std::optional<std::string> read() const {
    if (!sys::is_readable(fd()) || has_hung_up()) return std::nullopt;
    std::array<char, 4096> bytes;
    const ssize_t count =
        sys::without_long_wait([&] { return ::read(fd(), bytes.data(), bytes.size()); });
    if (count < 0) return std::nullopt;
    return std::string(bytes.data(), static_cast<std::size_t>(count));
  }

  void make_raw(RawOptions options) {
    if (raw_ == options || (!raw_ && ::tcgetattr(fd(), &saved_) != 0)) return;
    termios raw = saved_;
    ::cfmakeraw(&raw);
    raw.c_cflag = saved_.c_cflag;
    if (options.keep_signals) raw.c_lflag |= saved_.c_lflag & ISIG;
    if (options.keep_output_processing) raw.c_oflag = saved_.c_oflag;
    if (::tcsetattr(fd(), TCSANOW, &raw) == 0) raw_ = options;
  }

  void restore() {
    if (raw_) ::tcsetattr(fd(), TCSANOW, &saved_);
    raw_.reset();
  }

 private:
  Fd fd_;
  termios saved_{};
  std::optional<RawOptions> raw_;
};

}  // namespace sandtrap
