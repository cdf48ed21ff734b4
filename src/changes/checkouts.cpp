#include "changes/checkouts.hpp"

#include "changes/git_directory.hpp"
#include "git/host_files.hpp"
#include "git/ref_name.hpp"
#include "sys/file.hpp"

namespace sandtrap {
namespace {

std::string ref_on_host(const Layer& layer, const std::string& prefix, const std::string& name,
                        Moment moment = Moment::now) {
  const auto store =
      git::RefStore::open(host_git_files(layer, prefix, moment), format_on_host(layer, prefix));
  return store ? store->value(name) : "";
}

/// Empty for a detached HEAD.
std::string branch_in(const std::string& head) {
  return head.starts_with(git::kSymbolicPrefix) ? head.substr(git::kSymbolicPrefix.size()) : "";
}

/// HEAD's log names every commit at which the sandbox had it.
bool has_moved_unseen(const Layer& layer, const std::string& prefix) {
  const auto& logs = layer.ref_edits.at(prefix).logs;
  const auto log = logs.find("HEAD");
  if (log == logs.end()) return false;
  std::string commit = ref_on_host(layer, prefix, "HEAD");
  if (const std::string branch = branch_in(commit); !branch.empty())
    commit = ref_on_host(layer, common_directory_of(prefix), branch);
  const auto names_it = [&](const std::string& entry) {
    return entry.find(commit) != std::string::npos;
  };
  return std::ranges::none_of(log->second.ours, names_it) &&
         std::ranges::none_of(log->second.base, names_it);
}

bool has_live_work_tree(const Layer& layer, const std::string& prefix, const Changes& changes) {
  const auto pointer = files_beneath(layer.host.get(), prefix).read("gitdir");
  if (!pointer || !layer.tree.host) return false;
  const HostPath dot_git = git::path_from(*layer.tree.host / prefix, trim(*pointer));
  return sys::exists(dot_git) && std::ranges::none_of(changes, [&](const Change& change) {
           return !change.after && *layer.tree.host / change.path == dot_git;
         });
}

}  // namespace

git::Files host_git_files(const Layer& layer, const std::string& prefix, Moment moment) {
  git::Files host = files_beneath(layer.host.get(), prefix);
  if (moment == Moment::now || !layer.holds(prefix)) return host;
  const auto read = [&layer, prefix, host](const std::string& path) {
    auto content = layer.held->read(layer.tree.host.value_or(HostPath()) / prefix / path);
    return content || path == "packed-refs" ? content : host.read(path);
  };
  return {read, host.list};
}

Checkouts checkouts_on_host(const Layer& layer, const std::string& prefix, Moment moment) {
  std::set<std::string> directories{prefix};
  for (const std::string& name :
       sys::list_directory(layer.host.get(), prefix + "worktrees").value_or(Strings())) {
    directories.insert(formatted("{}worktrees/{}/", prefix, name));
  }
  Checkouts checkouts;
  for (const std::string& directory : directories)
    checkouts[branch_in(ref_on_host(layer, directory, "HEAD", moment))] += directory + "HEAD";
  return checkouts;
}

std::set<std::string> spare_live_work_trees(const Layer& layer, Changes& changes) {
  std::set<std::string> deleted_heads;
  for (const Change& change : changes) {
    if (!change.after && change.git_role() == git::Role::head)
      deleted_heads.insert(change.git_directory());
  }
  std::set<std::string> spared;
  for (const std::string& prefix : deleted_heads) {
    if (deleted_heads.contains(common_directory_of(prefix)) ||
        !has_live_work_tree(layer, prefix, changes)) {
      continue;
    }
    spared.insert(prefix + "HEAD");
    std::erase_if(changes, [&](const Change& change) {
      return !change.after && (change.path.starts_with(prefix) ||
                               is_at_or_beneath(directory_part(prefix), change.path));
    });
  }
  return spared;
}

void add_checkout_conflicts(Layer& layer, const std::string& prefix,
                            const std::set<std::string>& spared, RefMerge& merge,
                            Changes& changes) {
  Checkouts checkouts = checkouts_on_host(layer, prefix, Moment::now);
  for (auto& [name, edit] : layer.ref_edits.at(prefix).refs) {
    const std::string& now = checkouts[name];
    // The sandbox had lost that work tree. A kept run must remember this without the deletion.
    if (spared.contains(now)) edit.checkouts = "";
    if (!merge.reversal.refs.contains(name) || edit.checkouts.value_or(now) == now) continue;
    merge.conflicts.try_emplace(
        name, formatted("{} is {}checked out there", name, now.empty() ? "no longer " : ""));
  }
  if (!has_moved_unseen(layer, prefix)) return;
  constexpr const char* kMoved = "HEAD is at another commit there";
  if (merge.reversal.refs.contains("HEAD")) merge.conflicts.try_emplace("HEAD", kMoved);
  const auto head = std::ranges::find(changes, prefix + "HEAD", &Change::path);
  if (head != changes.end()) head->add_conflict(kMoved);
}

}  // namespace sandtrap
