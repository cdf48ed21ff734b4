// Finding the toolchains on PATH. No program runs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "survey/caller.hpp"
#include "survey/untrusted.hpp"
#include "survey/workspace.hpp"

namespace sandtrap {

struct Toolchain {
  std::string name;
  std::optional<HostPath> root;
  std::vector<Resolved> writable;
  std::vector<Resolved> readable;
  Strings variables;
};

struct Toolchains {
  std::vector<Toolchain> found;
  std::vector<Link> links;  ///< Those on the way from PATH to something that is shown.
  Strings secret_patterns;  ///< Absolute. Where credentials may be, now or later.
};

struct ToolchainSearch {
  const Caller& caller;
  const Homes& homes;
  const UntrustedPlaces& untrusted;
  const std::optional<Workspace>& workspace;
  std::string_view program;  ///< The command's first word.
};

Toolchains find_toolchains(const ToolchainSearch& search);

/// The names and patterns of all variables that the rules read or pass on.
Strings toolchain_variables();

}  // namespace sandtrap
