// The one table of policy options. Flags, profile keys, --help and `profile show` come from it,
// and tests hold the manual and the completions to it.
#pragma once

#include <span>
#include <string_view>

#include "base/value.hpp"
#include "policy/fields.hpp"

namespace sandtrap {

/// How an option is typed on the command line.
struct Flag {
  std::string_view name;
  std::string_view operands;  ///< One word for each.
  std::string_view help;
  std::string_view short_name = {};
};

struct Option {
  /// Restates a use of the flag as a profile would say it.
  using Translation = Member (*)(const Option&, const Strings& operands);

  Flag flag;  ///< Without a name if only profiles have the option.
  std::string_view key;
  const Field* field;
  Translation translate;
};

std::span<const Option> options();

/// Null if there is no such key.
const Option* option_with_key(std::string_view key);

Result<> apply_flag(Policy& policy, const Option& option, const Strings& operands,
                    const Origin& origin);

/// The profile that says all of `policy`.
Value::Table to_profile(const Policy& policy);

}  // namespace sandtrap
