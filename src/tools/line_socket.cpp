#include "tools/line_socket.hpp"

#include <sys/socket.h>
#include <array>

namespace sandtrap {

void LineSocket::watch(sys::Poller& poller, const sys::Poller::Handler& on_event) {
  if (has_ended_) return;
  if (!unsent_.empty()) poller.when_writable(socket_.get(), [this] { write_some(); });
  if (has_received_all_ || has_overflowed()) {
    // A peer that has only finished writing still waits for its answer.
    poller.when_hung_up(socket_.get(), [this, on_event] {
      has_ended_ = true;
      on_event();
    });
  } else {
    poller.when_readable(socket_.get(), [this, on_event] {
      read_some();
      on_event();
    });
  }
}

void LineSocket::read_some() {
  std::array<char, 65536> bytes;
  const ssize_t count = ::recv(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
  if (count > 0) received_.append(bytes.data(), static_cast<std::size_t>(count));
  has_received_all_ = count == 0;
  has_ended_ = has_ended_ || (count < 0 && errno != EAGAIN);
}

void LineSocket::write_some() {
  const ssize_t count =
      ::send(socket_.get(), unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count > 0) unsent_.erase(0, static_cast<std::size_t>(count));
  has_ended_ = has_ended_ || (count < 0 && errno != EAGAIN);
}

std::optional<std::string> LineSocket::take_line() {
  const std::size_t end =
      has_received_all_ ? std::min(received_.find('\n'), received_.size()) : received_.find('\n');
  if (received_.empty() || end > longest_line_) return std::nullopt;
  std::string line = received_.substr(0, end);
  received_.erase(0, end + 1);
  return line;
}

void LineSocket::send(std::string_view line) {
  unsent_ += line;
  write_some();
}

}  // namespace sandtrap
