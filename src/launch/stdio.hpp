// Init's side of the standard streams.
#pragma once

#include <sys/ioctl.h>
#include <termios.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include <vector>
#include "sys/fd.hpp"

namespace sandtrap {

struct StreamSource {
  enum class Kind : std::uint8_t { descriptor, null_device, terminal };

  Kind kind = Kind::descriptor;
  int fd = -1;
};

struct TerminalSettings {
  termios modes;
  winsize size;
};

struct Stdio {
  std::array<StreamSource, 3> sources;
  std::optional<TerminalSettings> terminal;
  /// The file behind the caller's standard input. If init can open a view of it, that replaces the
  /// first source.
  std::optional<std::string> input_path;
  std::vector<int> attached;  ///< See Attachments.
};

/// Opens standard input's file anew, at the same offset, through a read-only mount that is attached
/// nowhere. Neither the descriptor nor /dev/stdin can then change the file.
Result<Fd> open_input_view(const std::string& path);

struct Pty {
  Fd master;
  Fd slave;
};

/// A pty of the mount `devpts`.
Result<Pty> open_free_pty(int devpts, const TerminalSettings& settings);
/// The same, as the controlling terminal of the caller's session.
Result<Pty> open_pty(int devpts, const TerminalSettings& settings);

/// Replaces descriptors 0, 1 and 2.
Result<> install_streams(const std::array<StreamSource, 3>& sources, int terminal);

}  // namespace sandtrap
