#include "changes/git_trust.hpp"

#include "changes/git_directory.hpp"
#include "git/harmless.hpp"

namespace sandtrap {
namespace {

constexpr std::string_view kRunsAProgram = "it can make git run a program";
constexpr std::string_view kMovesTheRepository =
    "it changes which directory git takes for the repository";

/// Nothing if it is no small, regular file.
const std::optional<std::string>& pinned_content(const Layer& layer, Change& change) {
  constexpr off_t kLargest = off_t{4} << 20U;
  if (!change.content && change.after && change.after->st_size <= kLargest)
    change.content = files_beneath(layer.files.get(), "").read(change.path);
  return change.content;
}

/// Git then looks further up, and whatever it finds there was judged when it arrived.
bool goes_with_a_nested_repository(const Layer& layer, const Change& change) {
  const std::string directory = directory_part(change.git_directory());
  if (change.after || directory == "." || lowercase(directory) == ".git") return false;
  const auto own = status_beneath(layer.files.get(), directory);
  return own && (!*own || !S_ISDIR((*own)->st_mode));
}

/// Git obeys the config of any directory that has a valid HEAD, objects and refs, and looks for one
/// such as soon as a .git has lost any of the three.
bool breaks_the_git_directory(const Layer& layer, Change& change) {
  const std::string_view inner = std::string_view(change.path).substr(*change.git_offset);
  if (inner != "objects" && inner != "refs" && inner != "HEAD") return false;
  if (!change.after) return !goes_with_a_nested_repository(layer, change);
  if (inner != "HEAD") return !change.is_directory();
  return !git::is_valid_head(pinned_content(layer, change).value_or(""));
}

/// Files that are there already would become a repository's config and hooks.
bool makes_a_git_directory(const Layer& layer, Change& change) {
  if (!change.writes_a_file() || lowercase(name_part(change.path)) != "head") return false;
  const std::string directory = directory_part(change.path);
  if (change.git_offset) {
    if (change.git_role() != git::Role::head) return false;
    const std::string prefix = change.git_directory();
    const int host = layer.host.get();
    return !is_git_directory(host, prefix) && !change.before &&
           (directory == "." || may_exist(host, prefix + "config") ||
            may_exist(host, prefix + "hooks") || may_exist(host, prefix + "commondir"));
  }
  const auto& content = pinned_content(layer, change);
  return change.writes_a_link() || !content || git::is_valid_head(*content);
}

/// A submodule's or a linked work tree's, in the workspace: all of it is judged when it changes.
bool is_judged_git_directory(const HostPath& workspace, const HostPath& target) {
  if (!workspace.contains(target)) return false;
  const auto names = split(target.str(), '/');
  const auto dot_git =
      std::ranges::find_if(names.begin() + workspace.depth() + 1, names.end(), git::is_dot_git);
  if (names.end() - dot_git < 3 || (dot_git[1] != "modules" && dot_git[1] != "worktrees"))
    return false;
  // Beneath a name such as refs or lfs, a config would pass for data.
  return std::all_of(dot_git + 1, names.end(), [](std::string_view name) {
    return git::role_of(formatted("{}/config", name)) == git::Role::other;
  });
}

/// After a name, which may be a link, there is no telling where ".." leads.
bool climbs_only_at_first(std::string_view path) {
  const auto names = split(path, '/');
  return std::ranges::is_partitioned(names, [](std::string_view name) { return name == ".."; });
}

bool is_harmless_dot_git_file(const Layer& layer, Change& change) {
  constexpr std::string_view kPrefix = "gitdir: ";
  const auto& content = pinned_content(layer, change);
  if (!content || !content->starts_with(kPrefix) || !layer.tree.host || change.path == ".git")
    return false;
  const std::string_view target = trim(std::string_view(*content).substr(kPrefix.size()));
  return climbs_only_at_first(target) &&
         is_judged_git_directory(*layer.tree.host,
                                 *layer.tree.host / directory_part(change.path) / target);
}

bool is_harmless_config(const Layer& layer, Change& change) {
  const auto after = change.after ? pinned_content(layer, change) : "";
  const auto before = change.before ? files_beneath(layer.host.get(), "").read(change.path) : "";
  const HostPath top = layer.tree.host.value_or(HostPath("/workspace"));
  const auto stays_within = [&](std::string_view work_tree) {
    const HostPath path = top / change.git_directory() / work_tree;
    return climbs_only_at_first(work_tree) && path != top && top.contains(path) &&
           !git::is_beneath_dot_git(path.relative_to(top)) &&
           git::is_beneath_dot_git(directory_part(directory_part(change.git_directory())));
  };
  return before && after && git::is_harmless_edit(*before, *after, stays_within);
}

bool is_harmless_in_git_directory(const Layer& layer, Change& change, git::Role role) {
  if (change.writes_a_link()) return false;
  if (change.is_directory()) return change.kind() != ChangeKind::modified || change.is_git_data();
  if (role == git::Role::config)
    return goes_with_a_nested_repository(layer, change) || is_harmless_config(layer, change);
  if (!change.after)
    return role != git::Role::pointer || goes_with_a_nested_repository(layer, change);
  if (role == git::Role::to_do) {
    const auto& content = pinned_content(layer, change);
    return content && !git::to_do_runs_a_program(change.path, *content);
  }
  if (role == git::Role::pointer) {
    const std::string above = directory_part(directory_part(change.path));
    return !change.before && name_part(above) == "worktrees" &&
           (name_part(change.path) == "gitdir" || pinned_content(layer, change) == "../..\n");
  }
  return role != git::Role::other;
}

}  // namespace

std::string_view objection_in_git(const Layer& layer, Change& change) {
  if (makes_a_git_directory(layer, change)) return kMovesTheRepository;
  if (git::is_dot_git(name_part(change.path)) && change.writes_a_file()) {
    const bool is_harmless = !change.writes_a_link() && is_harmless_dot_git_file(layer, change);
    return is_harmless ? "" : kMovesTheRepository;
  }
  const auto role = change.git_role();
  if (!role) return {};
  if (breaks_the_git_directory(layer, change)) return kMovesTheRepository;
  return !change.is_listed || is_harmless_in_git_directory(layer, change, *role) ? ""
                                                                                 : kRunsAProgram;
}

}  // namespace sandtrap
