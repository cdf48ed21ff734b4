// What a warm interpreter tells the keeper. runner/sandtrap_runner/keeper.py is the other side, and
// the code that it runs can say anything in its place.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "supervise/outcome.hpp"

namespace sandtrap {

struct InterpreterMessage {
  enum class Kind : std::uint8_t { started, ended, died, saved };

  Kind kind{};
  std::int64_t call = 0;  ///< That has started or ended.
  pid_t process = 0;      ///< That runs the call, or has died. As the sandbox sees it.
  int wait_status = 0;
  Usage usage = {};

  /// Nothing if it lacks the call or the process that its kind needs.
  static std::optional<InterpreterMessage> parse(std::string_view packet);
};

}  // namespace sandtrap
