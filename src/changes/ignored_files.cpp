#include "changes/ignored_files.hpp"

#include "git/host_files.hpp"
#include "git/index.hpp"

namespace sandtrap {

IgnoredFiles::IgnoredFiles(const Layer& workspace, const git::Surroundings& user) {
  const auto& work_tree = workspace.tree.host;
  const auto repository = work_tree ? git::repository_of(*work_tree) : std::nullopt;
  if (!repository) {
    rules_.emplace(workspace.view(""), "", false);
    return;
  }
  const auto settings = git::Settings::read(user, repository, git::Conditions::evaluated);
  rules_.emplace(workspace.view(""),
                 git::outer_ignore_rules(settings, user, *repository, *work_tree),
                 settings.is_true("core", "ignorecase"));

  const auto format = git::Format::of(git::text_of(repository->common_directory / "config"));
  const git::Files files =
      work_tree->contains(repository->git_directory)
          ? workspace.view(repository->git_directory.relative_to(*work_tree) + '/')
          : git::files_in(repository->git_directory);
  if (auto index = git::read_index(files.read("index").value_or(""), format.hash, files)) {
    for (git::IndexEntry& entry : *index) tracked_.insert(tracked_.end(), std::move(entry.path));
  }
}

std::optional<std::string> IgnoredFiles::top_of(const std::string& path, bool is_directory) {
  return tracked_.contains(path) ? std::nullopt : rules_->ignored_top(path, is_directory);
}

}  // namespace sandtrap
