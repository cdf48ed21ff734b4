// Stand-ins for a standard input that must not go in as it is.
#pragma once

#include <memory>

#include "sys/fd.hpp"
#include "sys/poller.hpp"

namespace sandtrap {

class Input {
 public:
  Input() = default;
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  Input(Input&&) = delete;
  Input& operator=(Input&&) = delete;
  virtual ~Input() = default;

  /// What the command reads.
  [[nodiscard]] virtual int fd() const = 0;

  virtual void watch(sys::Poller& poller) = 0;

  /// Once the command has ended: leaves to the caller what it did not read, as far as that can be
  /// done. Fails if the command did not get what the caller gave.
  virtual Result<> finish() = 0;
};

/// Opens standard input's file anew, at the same offset, through a read-only mount that is attached
/// nowhere. Neither the descriptor nor /dev/stdin can then change the file.
Result<std::unique_ptr<Input>> view_input_file();

/// Copies standard input into `pipe`, ahead of the command.
Result<std::unique_ptr<Input>> relay_input(sys::Pipe pipe);

}  // namespace sandtrap
