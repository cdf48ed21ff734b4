// Init's side of the standard streams.
#pragma once

#include <sys/ioctl.h>
#include <termios.h>

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "sys/message.hpp"

namespace sandtrap {

struct StreamSource {
  enum class Kind : std::uint8_t { descriptor, null_device, terminal };
  friend constexpr Kind last_of(Kind /*any*/) { return Kind::terminal; }

  Kind kind = Kind::descriptor;
  sys::PassedFd fd = {};
  SANDTRAP_FIELDS(kind, fd)
};

struct TerminalSettings {
  termios modes;
  winsize size;
};

struct Stdio {
  std::array<StreamSource, 3> sources;
  std::optional<TerminalSettings> terminal;
  std::vector<sys::PassedFd> attached;  ///< See Attachments.
  SANDTRAP_FIELDS(sources, terminal, attached)

  [[nodiscard]] std::vector<int> descriptors() const;
};

struct Pty {
  Fd master;
  Fd slave;
};

/// A pty of the mount `devpts`.
Result<Pty> open_free_pty(int devpts, const TerminalSettings& settings);

/// Replaces descriptors 0, 1 and 2.
Result<> install_streams(const std::array<StreamSource, 3>& sources, int terminal);

}  // namespace sandtrap
