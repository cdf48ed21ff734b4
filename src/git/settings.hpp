// Git's settings, from every level and through every kind of include.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "git/config.hpp"
#include "git/repository.hpp"

namespace sandtrap::git {

/// The user's home and environment.
struct Surroundings {
  std::optional<HostPath> home;
  std::function<std::optional<std::string_view>(std::string_view name)> variable;
};

enum class Conditions {
  evaluated,  ///< As git reads them now.
  assumed,    ///< A condition holds if a new branch, remote or repository could meet it.
};

struct Settings {
  std::vector<Setting> all;     ///< The weakest first.
  std::vector<HostPath> files;  ///< All that git looks for, also those that are missing.

  static Settings read(const Surroundings& user, const std::optional<Repository>& repository,
                       Conditions conditions);

  /// The system and global levels. Nothing in the repository has a say, since a sandbox may have
  /// written it: an include can depend on its place, but not on its branch or its remotes.
  static Settings read_users_own(const Surroundings& user,
                                 const std::optional<Repository>& repository);

  /// The value that counts. Both names are in lower case.
  [[nodiscard]] std::optional<std::string> last(std::string_view section,
                                                std::string_view key) const;
  [[nodiscard]] bool is_true(std::string_view section, std::string_view key) const;
};

/// A setting that names a path: "~/" and "~USER/" are expanded, and the rest counts from `base`.
HostPath path_in_setting(std::string_view value, const Surroundings& user, const HostPath& base);

/// For IgnoreRules: the user's excludes, and then the repository's.
std::string outer_ignore_rules(const Settings& settings, const Surroundings& user,
                               const Repository& repository, const HostPath& work_tree);

}  // namespace sandtrap::git
