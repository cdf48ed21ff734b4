#include "host/git.hpp"

#include <fnmatch.h>

#include "host/git_config.hpp"
#include "sys/file.hpp"

namespace sandtrap {
namespace {

std::string read_small_file(const HostPath& path) {
  constexpr std::size_t kEnough = 1U << 18U;
  return sys::read_if_regular(AT_FDCWD, path.str(), kEnough).value_or("");
}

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
  const std::string back = read_small_file(git_directory / "gitdir");
  if (git_directory.parent().name() != "worktrees" || !is_repository_of(common, work_tree.owner) ||
      !leads_to(git_directory / trim(back), work_tree.path / ".git")) {
    return std::nullopt;
  }
  return Repository{git_directory, common};
}

std::optional<Repository> as_submodule(const HostPath& git_directory, const Resolved& work_tree) {
  if (!is_repository_of(git_directory, work_tree.owner)) return std::nullopt;
  for (const GitSetting& setting : parse_git_config(read_small_file(git_directory / "config"))) {
    if (setting.section == "core" && setting.key == "worktree" &&
        leads_to(git_directory / setting.value, work_tree.path)) {
      return Repository{git_directory, git_directory};
    }
  }
  return std::nullopt;
}

class IdentityReader {
 public:
  IdentityReader(const Caller& caller, const std::optional<Repository>& repository)
      : caller_(caller), repository_(repository) {}

  void read(const HostPath& file) {
    if (files_left_-- <= 0) return;
    for (const GitSetting& setting : parse_git_config(read_small_file(file))) {
      if (setting.section == "user" && setting.key == "name") identity_.name = setting.value;
      if (setting.section == "user" && setting.key == "email") identity_.email = setting.value;
      if (setting.key == "path" && is_included(setting)) {
        read(file.parent() / expand_home(setting.value));
      }
    }
  }

  [[nodiscard]] const GitIdentity& identity() const { return identity_; }

 private:
  [[nodiscard]] std::string expand_home(const std::string& path) const {
    return path.starts_with("~/") && caller_.home ? caller_.home->str() + path.substr(1) : path;
  }

  [[nodiscard]] bool is_included(const GitSetting& setting) const {
    if (setting.section == "include") return true;
    const std::string& condition = setting.subsection;
    const bool any_case = condition.starts_with("gitdir/i:");
    if (setting.section != "includeif" || !repository_ ||
        !(any_case || condition.starts_with("gitdir:"))) {
      return false;
    }
    std::string pattern = expand_home(condition.substr(condition.find(':') + 1));
    if (!pattern.starts_with('/')) pattern.insert(0, "*/");
    if (pattern.ends_with('/')) pattern += '*';
    return ::fnmatch(pattern.c_str(), repository_->git_directory.c_str(),
                     any_case ? FNM_CASEFOLD : 0) == 0;
  }

  const Caller& caller_;
  const std::optional<Repository>& repository_;
  GitIdentity identity_;
  int files_left_ = 32;  // Includes may form a cycle.
};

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

std::optional<Repository> find_repository(const Resolved& work_tree,
                                          const UntrustedPlaces& untrusted) {
  const HostPath entry = work_tree.path / ".git";
  const auto status = sys::status_at(AT_FDCWD, entry.str());
  if (!status || S_ISLNK(status->st_mode)) return std::nullopt;
  if (S_ISDIR(status->st_mode)) return Repository{entry, entry};

  constexpr std::string_view kPrefix = "gitdir:";
  const std::string content = read_small_file(entry);
  if (!content.starts_with(kPrefix)) return std::nullopt;
  const auto named = sys::resolve(work_tree.path / trim(content.substr(kPrefix.size())));
  if (!named || !named->is_directory() || named->owner != work_tree.owner) return std::nullopt;

  auto repository = as_linked_work_tree(named->path, work_tree);
  if (!repository) repository = as_submodule(named->path, work_tree);
  // Pointing back proves nothing where a sandbox could have written the pointer.
  if (repository && untrusted.contain(named->path) &&
      !untrusted.contain(repository->common_directory)) {
    return std::nullopt;
  }
  return repository;
}

GitIdentity read_git_identity(const Caller& caller, const std::optional<Repository>& repository) {
  IdentityReader reader(caller, repository);
  reader.read(HostPath("/etc/gitconfig"));
  if (const auto global = caller.environment.path("GIT_CONFIG_GLOBAL")) {
    reader.read(*global);
    return reader.identity();
  }
  if (const auto config = caller.own_directory(OwnDirectory::config)) {
    reader.read(*config / "../git/config");
  }
  if (caller.home) reader.read(*caller.home / ".gitconfig");
  return reader.identity();
}

}  // namespace sandtrap
