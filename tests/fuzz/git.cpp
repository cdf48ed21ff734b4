// What is read of git without running it: its configuration, a .git file, the index and HEAD.
#include "host/git.hpp"

#include "changes/git_files.hpp"
#include "harness.hpp"
#include "host/git_config.hpp"
#include "scratch.hpp"
#include "sys/file.hpp"
#include "targets.hpp"

namespace sandtrap::fuzz {
namespace {

void try_git_config(std::string_view text) {
  for (const GitSetting& setting : parse_git_config(text)) {
    insist(lowercase(setting.key) == setting.key && lowercase(setting.section) == setting.section);
    insist(!has_any_of(setting.key + setting.section, "\n"));
  }
  // No name can add a setting to the file that the sandbox is given.
  insist(parse_git_config(formatted("[user]\nname = {}\n", quote_git_value(text))) ==
         std::vector<GitSetting>{{"user", "", "name", std::string(text)}});
}

/// Only the two git directories that point back at the work tree may be believed.
void try_git_file(std::string_view text) {
  constexpr std::string_view kPrefix = "gitdir:";
  if (!text.starts_with(kPrefix)) return;
  const Scratch scratch;
  const HostPath named = scratch.at("tree") / trim(text.substr(kPrefix.size()));
  if (!scratch.at(".").contains(named)) return;

  scratch.add_file("tree/.git", text);
  for (const char* repository : {"main", "module", "other"}) {
    scratch.add_file(formatted("{}/HEAD", repository), "");
    scratch.add_file(formatted("{}/objects/pack", repository), "");
  }
  scratch.add_file("main/worktrees/a/gitdir", "../../../tree/.git\n");
  scratch.add_file("main/worktrees/b/gitdir", "../../../other/.git\n");
  scratch.add_file("module/config", "[core]\nworktree = ../tree\n");
  const auto found = find_repository(must(sys::resolve(scratch.at("tree"))), {});
  const bool points_back = named == scratch.at("main/worktrees/a") || named == scratch.at("module");
  insist(found.has_value() == points_back && (!found || found->git_directory == named));
}

/// The files may include each other in a circle.
void try_git_includes(std::string_view first, std::string_view second) {
  for (const std::string_view text : {first, second}) {
    // Any other would be a file of this machine.
    for (const GitSetting& setting : parse_git_config(text)) {
      if (setting.key == "path" &&
          (setting.value.starts_with('/') || has_part(setting.value, "..")))
        return;
    }
  }
  const Scratch scratch;
  scratch.add_file("first", formatted("[user]\nname = before\n{}", first));
  scratch.add_file("second", second);
  const Strings variables{formatted("GIT_CONFIG_GLOBAL={}", scratch.at("first"))};
  Caller caller;
  caller.home = scratch.at(".");
  caller.environment = environment_of(variables);
  const HostPath git_directory("/work/project/.git");
  const std::string name = read_git_identity(caller, Repository{git_directory, git_directory}).name;
  const auto is_set_in = [&](const char* file) {
    const auto text = sys::read_if_regular(AT_FDCWD, scratch.at(file).str());
    return std::ranges::count(parse_git_config(text.value()), name, &GitSetting::value) > 0;
  };
  insist(is_set_in("first") || (is_set_in("second") && has_part(lowercase(first), "include")));
}

void try_git_index(std::string_view index) {
  constexpr std::size_t kFirstEntry = 12;
  constexpr std::size_t kItsObjectName = kFirstEntry + 40;
  if (!same_git_index(index, index) || index.substr(8, 4) == std::string(4, '\0')) return;
  const auto with_other_byte = [&](std::size_t at) {
    std::string other(index);
    other.at(at) = static_cast<char>(~other.at(at));
    return other;
  };
  insist(same_git_index(index, with_other_byte(kFirstEntry)));
  insist(!same_git_index(index, with_other_byte(kItsObjectName)));
}

}  // namespace

void try_git(std::string_view bytes) {
  try_git_config(bytes);
  try_git_file(bytes);
  if (const auto [first, second] = sections_of<2>(bytes); !second.empty())
    try_git_includes(first, second);
  try_git_index(bytes);
  if (is_valid_git_head(bytes)) insist(has_part(bytes, "refs/") || bytes.size() >= 40);
  if (is_git_data(bytes)) insist(has_part(lowercase(bytes), ".git/"));
}

}  // namespace sandtrap::fuzz
