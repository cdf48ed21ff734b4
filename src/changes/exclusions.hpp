#pragma once

#include <string_view>

#include "base/path.hpp"
#include "base/text.hpp"
#include "survey/path_search.hpp"

namespace sandtrap {

/// What in a workspace never counts as a change. Paths are relative to the workspace.
class Exclusions {
 public:
  Exclusions() = default;

  /// `ignore` and `hide` are the policy's. `covered` are the paths that have something else mounted
  /// on them, and `root` is where the workspace appears.
  Exclusions(Strings ignore, const Strings& hide, Strings covered, const SandboxPath& root);

  /// It goes with its directory, but is otherwise left as it is.
  [[nodiscard]] bool is_ignored(std::string_view path) const;

  /// It is never read, shown or touched.
  [[nodiscard]] bool is_hidden(std::string_view path) const;

  /// Such a directory may exist only to hold a mount point.
  [[nodiscard]] bool leads_to_mount(std::string_view path) const;

 private:
  Strings ignored_names_;
  Strings covered_;
  HostPath root_;
  PathPatterns hide_;
  PathPatterns::Progress at_root_;
  mutable SkippedDirectories skipped_;  ///< It remembers the rules that it has read.
};

}  // namespace sandtrap
