#pragma once

#include <termios.h>

#include <optional>
#include <string>

#include "sys/fd.hpp"

namespace sandtrap {

/// The caller's terminal. Its modes are put back on destruction.
class OuterTerminal {
 public:
  struct RawOptions {
    bool keep_signals;            ///< Ctrl-C and Ctrl-Z still signal the caller's whole job.
    bool keep_output_processing;  ///< For the other programs of a pipeline.

    bool operator==(const RawOptions&) const = default;
  };

  static Result<OuterTerminal> open(int stream);

  OuterTerminal(OuterTerminal&&) noexcept = default;
  OuterTerminal& operator=(OuterTerminal&&) = delete;
  OuterTerminal(const OuterTerminal&) = delete;
  OuterTerminal& operator=(const OuterTerminal&) = delete;
  ~OuterTerminal() { restore(); }

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] termios modes() const;
  [[nodiscard]] bool is_raw() const { return raw_.has_value(); }

  /// Whether this process may read and change the terminal now.
  [[nodiscard]] bool is_ours() const;
  [[nodiscard]] bool has_hung_up() const;

  /// What one read gives: a line in line mode, where empty means end of file.
  [[nodiscard]] std::optional<std::string> read() const;

  void make_raw(RawOptions options);
  void restore();

 private:
  explicit OuterTerminal(Fd fd) : fd_(std::move(fd)) {}

  Fd fd_;
  termios saved_{};
  std::optional<RawOptions> raw_;
};

}  // namespace sandtrap
