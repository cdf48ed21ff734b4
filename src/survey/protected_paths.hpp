// The host paths that a sandbox must not read or change. One survey finds them, at the start of a
// sandbox and again before each command of a session.
#pragma once

#include <vector>

#include "base/text.hpp"
#include "policy/policy.hpp"
#include "sys/resolve.hpp"

namespace sandtrap {

struct HostFacts;

struct ProtectedPaths {
  std::vector<Resolved> hidden;
  std::vector<Resolved> own_directories;    ///< Also those that do not exist yet.
  std::vector<Resolved> git_control_files;  ///< Only where writes reach the repository.
  std::vector<Resolved> toolchain_secrets;
  Strings unmatched_hide_patterns;

  bool operator==(const ProtectedPaths&) const = default;
};

Result<ProtectedPaths> find_protected_paths(const HostFacts& facts, const Policy& policy);

/// Those that lead to a place within `home`.
Result<std::vector<Resolved>> find_dot_entries(const HostPath& home);

}  // namespace sandtrap
