// What is read of git without running it: its configuration, a .git file, the index and HEAD.
#include "host/git.hpp"

#include "changes/git_files.hpp"
#include "harness.hpp"
#include "host/git_config.hpp"
#include "scratch.hpp"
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
  try_git_index(bytes);
  if (is_valid_git_head(bytes)) insist(has_part(bytes, "refs/") || bytes.size() >= 40);
  if (is_git_data(bytes)) insist(has_part(lowercase(bytes), ".git/"));
}

}  // namespace sandtrap::fuzz
