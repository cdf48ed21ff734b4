#include "git/repository.hpp"

#include "git/config.hpp"
#include "git/host_files.hpp"
#include "sys/file.hpp"

namespace sandtrap::git {
namespace {

bool leads_to(const HostPath& path, const HostPath& expected) {
  const auto resolved = sys::resolve(path);
  return resolved && resolved->path == expected;
}

bool is_repository_of(const HostPath& path, uid_t owner) {
  const auto status = sys::status_at(AT_FDCWD, path.str());
  return status && S_ISDIR(status->st_mode) && status->st_uid == owner &&
         sys::exists(path / "HEAD") && sys::exists(path / "objects");
}

std::optional<Repository> as_linked_work_tree(const HostPath& git_directory,
                                              const Resolved& work_tree) {
  // The `commondir` file is not consulted: a sandbox may have had the right to write it.
  const HostPath common = git_directory / "../..";
  const std::string back = text_of(git_directory / "gitdir");
  if (git_directory.parent().name() != "worktrees" || !is_repository_of(common, work_tree.owner) ||
      !leads_to(git_directory / trim(back), work_tree.path / ".git")) {
    return std::nullopt;
  }
  return Repository{git_directory, common};
}

std::optional<Repository> as_submodule(const HostPath& git_directory, const Resolved& work_tree) {
  if (!is_repository_of(git_directory, work_tree.owner)) return std::nullopt;
  for (const Setting& setting : parse_config(text_of(git_directory / "config"))) {
    if (setting.is("core", "worktree") && leads_to(git_directory / setting.value, work_tree.path)) {
      return Repository{git_directory, git_directory};
    }
  }
  return std::nullopt;
}

/// The path that a file such as `.git` or `commondir` holds.
HostPath path_written_in(std::string_view content, const HostPath& base) {
  content = content.substr(0, content.find_last_not_of("\r\n") + 1);
  return real_path(path_from(base, content.substr(0, content.find('\0'))));
}

}  // namespace

std::vector<HostPath> Repository::control_files(const HostPath& work_tree) const {
  std::vector<HostPath> files{common_directory / "hooks", common_directory / "config",
                              git_directory / "config.worktree", git_directory / "commondir",
                              git_directory / "gitdir"};
  if (git_directory != work_tree / ".git") files.push_back(work_tree / ".git");
  return files;
}

bool is_work_tree_root(const Resolved& directory) {
  const HostPath entry = directory.path / ".git";
  const auto status = sys::status_at(AT_FDCWD, entry.str());
  // Anybody can put a .git in /tmp.
  const bool shared = (directory.mode & S_ISVTX) != 0;
  return status && !shared && status->st_uid == directory.owner &&
         (S_ISREG(status->st_mode) || sys::exists(entry / "HEAD"));
}

std::optional<Repository> repository_of(const HostPath& work_tree) {
  constexpr std::string_view kPrefix = "gitdir: ";
  const std::string pointer = text_of(work_tree / ".git");
  const HostPath own = pointer.starts_with(kPrefix)
                           ? path_written_in(pointer.substr(kPrefix.size()), work_tree)
                           : real_path(work_tree / ".git");
  const HostPath common = path_written_in(text_of(own / "commondir"), own);
  if (!sys::exists(own / "HEAD") || !sys::exists(common / "objects") ||
      !sys::exists(common / "refs")) {
    return std::nullopt;
  }
  return Repository{own, common};
}

std::optional<Repository> verified_repository_of(
    const Resolved& work_tree, const std::function<bool(const HostPath&)>& is_untrusted) {
  const HostPath entry = work_tree.path / ".git";
  const auto status = sys::status_at(AT_FDCWD, entry.str());
  if (!status || S_ISLNK(status->st_mode)) return std::nullopt;
  if (S_ISDIR(status->st_mode)) return Repository{entry, entry};

  constexpr std::string_view kPrefix = "gitdir:";
  const std::string content = text_of(entry);
  if (!content.starts_with(kPrefix)) return std::nullopt;
  const auto named = sys::resolve(work_tree.path / trim(content.substr(kPrefix.size())));
  if (!named || !named->is_directory() || named->owner != work_tree.owner) return std::nullopt;

  auto repository = as_linked_work_tree(named->path, work_tree);
  if (!repository) repository = as_submodule(named->path, work_tree);
  // Pointing back proves nothing where a sandbox could have written the pointer.
  if (repository && is_untrusted(named->path) && !is_untrusted(repository->common_directory)) {
    return std::nullopt;
  }
  return repository;
}

}  // namespace sandtrap::git
