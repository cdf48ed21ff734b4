#pragma once

#include <span>
#include <string_view>

namespace sandtrap {

/// One table of profiles/rules/trust.toml, which explains the fields.
struct TrustRule {
  std::string_view name;
  std::string_view reason;
  std::string_view paths;  ///< Separated by spaces.
  bool anywhere;
};

std::span<const TrustRule> trust_table();

/// The names of directories beneath which no rule applies.
std::span<const std::string_view> dependency_directories();

}  // namespace sandtrap
