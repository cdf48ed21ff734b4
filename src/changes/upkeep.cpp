#include "changes/upkeep.hpp"

#include <sys/xattr.h>

#include <ranges>
#include <set>

#include "changes/git_files.hpp"
#include "changes/scan.hpp"
#include "sys/copy.hpp"
#include "sys/file.hpp"
#include "sys/tree.hpp"

namespace sandtrap {
namespace {

using Form = sys::Manifest::Form;

/// The changes' paths and all the directories above them, parents first.
std::set<std::string> paths_touched_by(const Changes& changes) {
  std::set<std::string> paths;
  for (const Change& change : changes) {
    for (std::string path = change.path; path != "." && paths.insert(path).second;) {
      path = directory_part(path);
    }
  }
  return paths;
}

Result<std::optional<sys::FileStatus>> status_in(int root, const std::string& path) {
  const auto parent = open_parent(root, path);
  if (parent) return sys::status_if_present(parent->get(), name_part(path));
  const int reason = parent.error().errno_value;
  if (reason != ENOENT && reason != ENOTDIR && reason != ELOOP) return Failure(parent.error());
  return std::optional<sys::FileStatus>();
}

bool lies_in_opaque_directory(const Layer& layer, std::string path) {
  for (; path.find('/') != std::string::npos; path = directory_part(path)) {
    const auto parent = open_parent(layer.files.get(), path);
    if (!parent || is_opaque(parent->get())) return true;
  }
  return false;
}

/// Root keeps the files of the user that it acted as.
void copy_owner(const sys::FileStatus& status, int directory, const std::string& name) {
  if (status.st_uid == ::geteuid() && status.st_gid == ::getegid()) return;
  std::ignore =
      ::fchownat(directory, name.c_str(), status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW);
}

Result<> save_entry(int source, int target, const std::string& path,
                    const sys::FileStatus& status) {
  const std::string name = name_part(path);
  const Fd to = TRY(open_parent(target, path));
  if (S_ISDIR(status.st_mode)) {
    TRY(sys::create_directory(to.get(), name, S_IRWXU));
  } else if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)) {
    TRY(sys::copy_file(TRY(open_parent(source, path)).get(), to.get(), name, status));
  }
  copy_owner(status, to.get(), name);
  return {};
}

}  // namespace

Result<sys::Manifest> save_changes(const Layer& source, const Changes& changes, int target) {
  sys::Manifest saved{Form::changes, source.manifest.since, {}};
  std::vector<std::pair<std::string, mode_t>> directories;
  for (const std::string& path : paths_touched_by(changes)) {
    if (const auto* base = source.manifest.find(path))
      saved.entries[path] = {base->host, base->is_stale};
    const auto status = TRY(status_in(source.files.get(), path));
    if (!status) continue;
    auto copied = save_entry(source.files.get(), target, path, *status);
    if (!copied) return within(path, copied.error());
    if (S_ISDIR(status->st_mode)) directories.emplace_back(path, status->st_mode & ALLPERMS);
  }
  for (const auto& [path, mode] : std::views::reverse(directories)) {
    TRY(checked(::fchmodat(target, path.c_str(), mode, 0), "set the mode of {}", path));
  }
  return saved;
}

Result<> convert_to_overlay(Layer& layer) {
  for (auto& [path, entry] : layer.manifest.entries) {
    if (!entry.host.exists()) continue;
    const auto parent = open_parent(layer.files.get(), path);
    if (!parent) continue;
    const std::string name = name_part(path);
    const auto status = TRY(sys::status_if_present(parent->get(), name));
    if (!status)
      TRY(checked(::mknodat(parent->get(), name.c_str(), S_IFCHR, 0), "delete {}", path));
    entry.is_complete = !status || !S_ISDIR(status->st_mode);
  }
  layer.manifest.form = Form::overlay;
  return {};
}

Result<> convert_to_changes(Layer& layer, const std::function<Result<>()>& store_manifest) {
  const std::set<std::string> touched = paths_touched_by(TRY(scan(layer)));
  std::set<std::string> present;
  Strings whiteouts;
  TRY(sys::walk_tree(layer.files.get(), [&](const sys::WalkEntry& entry) -> Result<bool> {
    if (is_whiteout(entry.status)) whiteouts.push_back(entry.path);
    if (!is_whiteout(entry.status)) present.insert(entry.path);
    return true;
  }));
  // From now on, an entry without a file is a deletion.
  std::erase_if(layer.manifest.entries, [&](const auto& entry) {
    return !touched.contains(entry.first) && !present.contains(entry.first);
  });
  layer.manifest.form = Form::changes;
  TRY(store_manifest());
  for (const std::string& path : whiteouts) ::unlinkat(layer.files.get(), path.c_str(), 0);
  return {};
}

Result<> drop_unchanged(Layer& layer) {
  const std::set<std::string> touched = paths_touched_by(TRY(scan(layer)));
  Strings directories;
  TRY(sys::walk_tree(layer.files.get(), [&](const sys::WalkEntry& entry) -> Result<bool> {
    const auto* base = layer.manifest.find(entry.path);
    if (base == nullptr) return false;
    const bool is_touched = touched.contains(entry.path);
    if (S_ISDIR(entry.status.st_mode)) {
      const Fd opened = TRY(sys::open_at(entry.directory, entry.name, sys::kOpenDirectory));
      // Beneath it, the host's files would not show.
      if (is_opaque(opened.get()) &&
          (is_touched || ::fremovexattr(opened.get(), kOpaqueAttribute) != 0)) {
        return false;
      }
      if (!is_touched) directories.push_back(entry.path);
      return true;
    }
    const bool is_redundant =
        is_whiteout(entry.status) || base->agreed == sys::changed_at(entry.status);
    if (!is_touched && is_redundant && ::unlinkat(entry.directory, entry.name.c_str(), 0) == 0) {
      layer.manifest.erase_tree(entry.path);
    }
    return false;
  }));
  for (const std::string& path : std::views::reverse(directories)) {
    if (::unlinkat(layer.files.get(), path.c_str(), AT_REMOVEDIR) == 0)
      layer.manifest.erase_tree(path);
  }
  return {};
}

bool drop_outdated(Layer& layer, Liveness liveness) {
  return std::erase_if(layer.manifest.entries, [&](const auto& recorded) {
           const auto& [path, entry] = recorded;
           if (entry.agreed == 0 ||
               (liveness == Liveness::busy && path_in_git_directory(path) != "index"))
             return false;
           const auto on_host = status_in(layer.host.get(), path);
           if (!on_host || entry.host.matches(*on_host) || lies_in_opaque_directory(layer, path))
             return false;
           const auto parent = open_parent(layer.files.get(), path);
           const auto own =
               parent ? sys::status_at(parent->get(), name_part(path)) : Failure(parent.error());
           return own && sys::changed_at(*own) == entry.agreed &&
                  ::unlinkat(parent->get(), name_part(path).c_str(), 0) == 0;
         }) > 0;
}

}  // namespace sandtrap
