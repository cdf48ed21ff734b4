#pragma once

#include <span>
#include <string_view>

namespace sandtrap {

/// One table of profiles/rules/toolchains.toml, which explains the fields. Lists are separated by
/// spaces.
struct ToolchainRule {
  std::string_view name;
  std::string_view program;
  std::string_view marker;
  std::string_view follow_links;
  std::string_view roots;
  std::string_view writable;
  std::string_view readable;
  std::string_view secrets;
  std::string_view env;
};

std::span<const ToolchainRule> toolchain_rules();

}  // namespace sandtrap
