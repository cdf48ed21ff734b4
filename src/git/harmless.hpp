// Which settings cannot make git run a program.
#pragma once

#include <functional>
#include <string_view>

#include "git/config.hpp"

namespace sandtrap::git {

/// By an allowlist: what git does not document as inert is not harmless.
bool is_harmless(const Setting& setting);

/// Whether a config file that goes from `before` to `after` changes only harmless settings, and
/// gains only lines as git itself writes them, which every parser reads alike. A new core.worktree
/// counts as harmless if `is_harmless_work_tree` says so of its value.
bool is_harmless_edit(std::string_view before, std::string_view after,
                      const std::function<bool(std::string_view)>& is_harmless_work_tree);

}  // namespace sandtrap::git
