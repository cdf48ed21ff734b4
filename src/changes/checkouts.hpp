// A work tree's HEAD, its index and the branch that it has checked out make sense only together.
#pragma once

#include <map>
#include <set>
#include <string>

#include "changes/layer.hpp"

namespace sandtrap {

enum class Moment : std::uint8_t { now, before_the_command };

/// The host's git directory at `prefix`. Only its held files can be read as they were earlier.
git::Files host_git_files(const Layer& layer, const std::string& prefix, Moment moment);

/// By branch: the paths of the host's HEADs that name it, end to end.
using Checkouts = std::map<std::string, std::string>;

Checkouts checkouts_on_host(const Layer& layer, const std::string& prefix, Moment moment);

/// Git prunes a linked work tree that it cannot find, and a sandbox sees few of them. This takes
/// such deletions out of `changes`, and gives the HEADs that it has spared.
std::set<std::string> spare_live_work_trees(const Layer& layer, Changes& changes);

/// Adds the conflicts that the host has caused by a checkout, or by a commit beneath a HEAD that is
/// to change. A HEAD that is a file is among `changes`.
void add_checkout_conflicts(Layer& layer, const std::string& prefix,
                            const std::set<std::string>& spared, RefMerge& merge, Changes& changes);

}  // namespace sandtrap
