#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "changes/trust_table.hpp"

namespace sandtrap {

/// Finds the files of profiles/rules/trust.toml, in any directory that could be a project's.
class ToolFiles {
 public:
  ToolFiles();

  /// Empty if no tool starts a program from `path`. A link counts if such a file could lie beneath
  /// it. `is_fresh_clone` says whether a directory lies in a repository that the host does not have
  /// yet, and so in a project that nobody has opened.
  [[nodiscard]] std::string_view reason_for(
      const std::string& path, bool is_link,
      const std::function<bool(const std::string& directory)>& is_fresh_clone) const;

 private:
  struct Pattern {
    std::string_view glob;
    const TrustRule* rule;
  };

  /// By their first name in lower case, or under "*" if that has a wildcard.
  std::multimap<std::string, Pattern, std::less<>> patterns_;
};

/// Whether `glob` matches `path`, or with `is_link` anything that could lie beneath it.
bool glob_reaches(std::string_view glob, std::string_view path, bool is_link);

}  // namespace sandtrap
