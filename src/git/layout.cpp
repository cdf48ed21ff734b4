#include "git/layout.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"

namespace sandtrap::git {
namespace {

/// The first that matches counts, and `*` crosses directories.
constexpr auto kRoles = std::to_array<std::pair<std::string_view, Role>>({
    {"*.lock", Role::scratch},
    {"objects/*tmp_*", Role::scratch},
    {"objects/pack/.tmp-*", Role::scratch},
    {"objects/info/packs", Role::cache},
    {"objects/info/commit-graph*", Role::cache},
    {"objects/pack/multi-pack-index*", Role::cache},
    {"objects/pack/*.bitmap", Role::cache},
    {"objects/pack", Role::object},
    {"objects/pack/*", Role::object},
    {"sharedindex.*", Role::object},
    {"info/refs", Role::cache},
    {"refs", Role::refs},
    {"refs/*", Role::refs},
    {"logs", Role::refs},
    {"logs/*", Role::refs},
    {"reftable", Role::refs},
    {"reftable/*", Role::refs},
    {"packed-refs", Role::refs},
    {"index", Role::index},
    {"HEAD", Role::head},
    {"config", Role::config},
    {"config.worktree", Role::config},
    {"commondir", Role::pointer},
    {"gitdir", Role::pointer},
    {"sequencer/opts", Role::to_do},
    {"sequencer/todo", Role::to_do},
    {"rebase-merge/git-rebase-todo*", Role::to_do},
    {"rebase-merge/strategy", Role::to_do},
    {"rebase-apply/strategy", Role::to_do},
    {"rebase-merge/*", Role::inert},
    {"rebase-apply/*", Role::inert},
    {"sequencer/*", Role::inert},
    {"rr-cache/*", Role::inert},
    {"lfs/*", Role::inert},
    {"lost-found/*", Role::inert},
    {"hooks/*.sample", Role::inert},
    {"info/exclude", Role::inert},
    {"info/attributes", Role::inert},
    {"info/sparse-checkout", Role::inert},
});

constexpr std::string_view kScratchFiles =
    "COMMIT_EDITMSG TAG_EDITMSG ORIG_HEAD FETCH_HEAD AUTO_MERGE gc.log gc.pid";
constexpr std::string_view kInertFiles =
    "description shallow locked MERGE_* SQUASH_MSG *_HEAD BISECT_* NOTES_* EDIT_DESCRIPTION";

/// objects/ab, or a file in it.
bool is_loose_object(std::string_view path) {
  constexpr std::string_view kPrefix = "objects/";
  return path.starts_with(kPrefix) && path.size() >= kPrefix.size() + 2 &&
         path.find_first_not_of("0123456789abcdef/", kPrefix.size()) == std::string_view::npos;
}

}  // namespace

Role role_of(std::string_view path) {
  if (is_loose_object(path)) return Role::object;
  // It would be a repository of its own.
  if (is_beneath_dot_git(path)) return Role::other;
  for (const auto& [pattern, role] : kRoles) {
    if (matches_wildcard(pattern, path)) return role;
  }
  if (path.find('/') != std::string_view::npos) return Role::other;
  if (matches_any_of(path, kScratchFiles)) return Role::scratch;
  return matches_any_of(path, kInertFiles) ? Role::inert : Role::other;
}

bool is_dot_git(std::string_view name) { return name.size() == 4 && lowercase(name) == ".git"; }

bool is_beneath_dot_git(std::string_view path) {
  return std::ranges::any_of(split(path, '/'), is_dot_git);
}

bool is_valid_head(std::string_view content) {
  constexpr std::size_t kShortestObjectName = 40;
  if (content.starts_with("ref:")) return trim(content.substr(4)).starts_with("refs/");
  return content.size() >= kShortestObjectName &&
         content.find_first_not_of("0123456789abcdefABCDEF") >= kShortestObjectName;
}

bool to_do_runs_a_program(std::string_view path, std::string_view content) {
  // A strategy is the program git-merge-NAME.
  if (path.ends_with("/strategy"))
    return !matches_any_of(trim(content), "ort recursive resolve octopus ours subtree");
  if (path.ends_with("/opts")) return lowercase(content).find("strategy") != std::string::npos;
  return std::ranges::any_of(split(content, '\n'), [](std::string_view line) {
    const auto words = words_of(line);
    return !words.empty() && matches_any_of(words.front(), "x exec");
  });
}

}  // namespace sandtrap::git
