// Splitting a verb's arguments into flags and operands. CLI11 stays behind this file.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "policy/options.hpp"

namespace sandtrap {

inline constexpr Flag kHelpFlag{"--help", "", "Show this help", "-h"};
inline constexpr Flag kJsonFlag{"--json", "", "Print one JSON object"};
inline constexpr Flag kSessionFlag{"--session", "SESSION", "The session to use", "-s"};

struct Arguments {
  struct Use {
    const Flag* flag;
    Strings operands;
  };

  std::vector<Use> flags;  ///< In the order given.
  Strings words;
  /// Even with an error, `flags` has what could be made out, so that --json is honoured.
  std::optional<Error> error;

  [[nodiscard]] bool has(const Flag& flag) const { return last(flag) != nullptr; }
  [[nodiscard]] const Use* last(const Flag& flag) const;
};

enum class FlagsEnd { at_first_word, at_double_dash };

Arguments parse_arguments(std::string_view verb, std::span<const Flag* const> flags,
                          const Strings& arguments, FlagsEnd end);

/// Aligned lines for --help.
std::string describe_flags(std::span<const Flag* const> flags);

}  // namespace sandtrap
