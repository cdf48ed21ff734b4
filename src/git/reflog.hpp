#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "git/format.hpp"

namespace sandtrap::git {

struct LogEntry {
  std::string before;  ///< In hexadecimal, like `after`.
  std::string after;
  std::string name;
  std::string email;
  std::uint64_t time = 0;
  std::int16_t zone = 0;  ///< Its digits as a number: -800 for -0800.
  std::string message;

  /// From a line of a file under logs/, without the newline.
  static std::optional<LogEntry> parse(std::string_view line, Hash hash);

  /// Letters that would end a field early become spaces, so `parse` takes every such line.
  [[nodiscard]] std::string line() const;

  /// In a reftable, an entry from no object to no object only says that the log exists.
  [[nodiscard]] bool is_placeholder() const;
};

}  // namespace sandtrap::git
