#include "changes/trust.hpp"

#include "changes/git_files.hpp"
#include "git/config.hpp"
#include "sys/file.hpp"
#include "sys/resolve.hpp"

namespace sandtrap {
namespace {

/// Git obeys the config of any directory that has a valid HEAD, objects and refs, and looks for one
/// such as soon as a .git has lost any of the three.
bool moves_the_repository(const Layer& layer, const Change& change) {
  const auto inner = path_in_git_directory(change.path);
  if (inner == "objects" || inner == "refs") return !change.after || !change.is_directory();
  if (inner ? inner != "HEAD" : lowercase(name_part(change.path)) != "head" || !change.after)
    return false;
  if (!change.after || !S_ISREG(change.after->st_mode)) return inner || !change.is_directory();
  const auto parent = open_parent(layer.files.get(), change.path);
  const auto file =
      parent ? sys::open_regular(parent->get(), name_part(change.path)) : Failure(parent.error());
  return !file ||
         is_valid_git_head(sys::read_up_to(file->get(), 255).value_or("")) != inner.has_value();
}

}  // namespace

TrustRules::TrustRules(const std::optional<HostPath>& workspace,
                       const std::vector<HostPath>& own_files, bool is_home)
    : workspace_(workspace.value_or(HostPath("/workspace"))), is_home_(is_home) {
  if (!workspace) return;
  for (const HostPath& file : own_files) guard(file, "sandtrap itself uses it");

  // Projects keep their hooks in the work tree by a setting, or by links.
  const auto guard_hooks = [&](const HostPath& hooks) {
    constexpr std::string_view kReason = "git runs it as a hook";
    guard(hooks, kReason);
    for (const std::string& name : sys::list_directory(AT_FDCWD, hooks.str()).value_or(Strings())) {
      guard(hooks / name, kReason);
    }
  };
  guard_hooks(workspace_ / ".git/hooks");
  const auto config = sys::read_if_regular(AT_FDCWD, (workspace_ / ".git/config").str());
  for (const git::Setting& setting : git::parse_config(config.value_or(""))) {
    if (setting.section == "core" && setting.key == "hookspath")
      guard_hooks(workspace_ / setting.value);
    if (setting.section.starts_with("include") && setting.key == "path") {
      guard(workspace_ / ".git" / setting.value, "git reads settings from it");
    }
  }
}

void TrustRules::guard(const HostPath& path, std::string_view reason) {
  const auto resolved = sys::resolve(path);
  if (!resolved) return;
  if (!resolved->path.contains(workspace_)) guarded_.push_back({resolved->path, reason});
  for (const Link& link : resolved->links) guarded_.push_back({link.at, reason});
}

bool TrustRules::leads_out(const std::string& path, std::string_view target) const {
  // After a name, which may be a link itself, there is no telling where ".." leads.
  bool after_a_name = false;
  for (const std::string_view name : split(target, '/')) {
    if (name == ".." && after_a_name) return true;
    after_a_name = after_a_name || (name != ".." && name != "." && !name.empty());
  }
  return !workspace_.contains(workspace_ / directory_part(path) / target);
}

std::optional<std::string_view> TrustRules::objection_to(const Layer& layer,
                                                         const Change& change) const {
  const bool is_link = change.after && S_ISLNK(change.after->st_mode);
  const HostPath path = workspace_ / change.path;
  if (path_in_git_directory(change.path) && (is_link || !is_git_data(change.path)) &&
      (!change.is_directory() || change.kind() == ChangeKind::modified) && change.is_listed) {
    return "it can make git run a program";
  }
  if (moves_the_repository(layer, change))
    return "it changes which directory git takes for the repository";
  if (lowercase(name_part(change.path)) == ".envrc" && change.after) return "direnv runs it";
  if (is_home_ && change.is_listed && change.path.starts_with('.'))
    return "programs read it when they start";
  for (const auto& [guarded, reason] : guarded_) {
    if (change.is_listed && (guarded.contains(path) || (is_link && path.contains(guarded))))
      return reason;
  }
  if (!is_link) return std::nullopt;
  const auto parent = open_parent(layer.files.get(), change.path);
  const auto target =
      parent ? sys::read_link(parent->get(), name_part(change.path)) : Failure(parent.error());
  if (target && !leads_out(change.path, *target)) return std::nullopt;
  return "the link leads out of the workspace";
}

}  // namespace sandtrap
