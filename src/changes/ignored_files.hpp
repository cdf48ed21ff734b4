#pragma once

#include <optional>
#include <set>
#include <string>

#include "changes/layer.hpp"
#include "git/ignore.hpp"
#include "git/settings.hpp"

namespace sandtrap {

/// What git would ignore in a workspace, with the .gitignore files that the sandbox has.
class IgnoredFiles {
 public:
  /// `workspace` must outlive it.
  IgnoredFiles(const Layer& workspace, const git::Surroundings& user);

  /// The topmost ignored directory above `path`, or else `path` if it is ignored itself. Nothing
  /// for a file that git tracks.
  std::optional<std::string> top_of(const std::string& path, bool is_directory);

 private:
  std::optional<git::IgnoreRules> rules_;
  std::set<std::string> tracked_;
};

}  // namespace sandtrap
