#pragma once

#include <cstddef>
#include <optional>

#include "sys/fd.hpp"
#include "sys/poller.hpp"

namespace sandtrap {

/// Shows the head of the caller's pipe in the command's, and takes from the caller's only what the
/// command has read there. A relay would swallow what the command leaves unread.
class PipeMirror {
 public:
  /// `source` is borrowed.
  static Result<PipeMirror> create(int source, sys::Pipe image);

  /// The end that the command reads.
  [[nodiscard]] int image() const { return image_.read_end.get(); }

  void watch(sys::Poller& poller);

  /// Takes from the source what the command has read, and withdraws the rest from the image.
  /// Returns whether there was no rest.
  bool settle();

  /// Why the stream broke off.
  [[nodiscard]] std::optional<int> error() const { return error_; }

 private:
  PipeMirror(int source, sys::Pipe image, Fd void_device)
      : source_(source), image_(std::move(image)), void_(std::move(void_device)) {}

  void renew();
  [[nodiscard]] int bytes_waiting() const;
  std::size_t discard(int pipe, std::size_t most);

  int source_;
  sys::Pipe image_;
  Fd void_;
  std::size_t shown_ = 0;  ///< What was put into the image and is still in the source.
  std::optional<int> error_;
};

}  // namespace sandtrap
