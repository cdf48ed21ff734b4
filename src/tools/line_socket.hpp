#pragma once

#include <optional>
#include <string>

#include "sys/fd.hpp"
#include "sys/poller.hpp"

namespace sandtrap {

/// Lines over a stream socket, without ever waiting for the peer.
class LineSocket {
 public:
  LineSocket(Fd socket, std::size_t longest_line)
      : socket_(std::move(socket)), longest_line_(longest_line) {}

  /// `on_event` is called after anything was read, or the peer has gone.
  void watch(sys::Poller& poller, const sys::Poller::Handler& on_event);
  std::optional<std::string> take_line();
  void send(std::string_view line);

  /// After an overflow, nothing more is read.
  [[nodiscard]] bool has_overflowed() const { return received_.size() > longest_line_; }
  [[nodiscard]] bool has_ended() const { return has_ended_; }
  [[nodiscard]] std::size_t unsent() const { return unsent_.size(); }

 private:
  void read_some();
  void write_some();

  Fd socket_;
  std::size_t longest_line_;
  std::string received_;
  std::string unsent_;
  bool has_received_all_ = false;
  bool has_ended_ = false;
};

}  // namespace sandtrap
