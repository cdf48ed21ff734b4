#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "git/format.hpp"

namespace sandtrap::git {

/// The rules of gitignore(5) for one work tree.
class IgnoreRules {
 public:
  /// `outer` is the text of core.excludesFile and then of info/exclude. The .gitignore files are
  /// read from `work_tree`, each once, when they are needed.
  IgnoreRules(Files work_tree, std::string_view outer, bool ignores_case);

  /// The topmost directory above `path` that is ignored, or else `path` itself if it is ignored.
  std::optional<std::string> ignored_top(std::string_view path, bool is_directory);

 private:
  struct Rule {
    std::string pattern;
    bool is_negated = false;
    bool needs_directory = false;
    bool is_anchored = false;  ///< It matches the whole path from the rule's file, not a name.
  };

  static std::vector<Rule> parse(std::string_view text);

  /// `directory` is empty or ends in a slash.
  const std::vector<Rule>& rules_in(std::string_view directory);

  /// What the last matching rule says.
  [[nodiscard]] std::optional<bool> verdict_of(const std::vector<Rule>& rules,
                                               std::string_view path, bool is_directory) const;

  /// By its own path, whatever holds for the directories above it.
  bool is_excluded(std::string_view path, bool is_directory);

  Files work_tree_;
  std::vector<Rule> outer_;
  bool ignores_case_;
  std::map<std::string, std::vector<Rule>, std::less<>> rules_;
  std::map<std::string, bool, std::less<>> excluded_directories_;
};

}  // namespace sandtrap::git
