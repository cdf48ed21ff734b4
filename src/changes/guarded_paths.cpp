#include "changes/guarded_paths.hpp"

#include "git/harmless.hpp"
#include "sys/file.hpp"

namespace sandtrap {
namespace {

/// As githooks(5) lists them.
constexpr std::string_view kHookNames =
    "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg "
    "commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive update "
    "proc-receive post-receive post-update reference-transaction push-to-checkout pre-auto-gc "
    "post-rewrite sendemail-validate fsmonitor-watchman p4-changelist p4-prepare-changelist "
    "p4-post-changelist p4-pre-submit post-index-change";

/// Git runs these in the course of ordinary commands, unlike an alias or a difftool.
bool names_a_program(const git::Setting& setting) {
  constexpr std::string_view kKeys =
      "fsmonitor clean smudge process textconv command driver external sshcommand helper editor "
      "pager program askpass";
  return !git::is_harmless(setting) && std::ranges::count(words_of(kKeys), setting.key) > 0;
}

/// The words of a shell command, without their quotes. An expansion stays as it is written.
Strings shell_words(std::string_view command) {
  Strings words(1);
  char quote = 0;
  for (std::size_t at = 0; at < command.size(); ++at) {
    const char letter = command[at];
    const std::string_view rest = command.substr(at + 1);
    if (letter == '\\' && quote != '\'' && !rest.empty()) {
      words.back() += command[++at];
    } else if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else if (quote == 0 && std::string_view(" \t\n!;&|<>()`").find(letter) != std::string::npos) {
      // In $(...)/tools/f, the path goes on from an expansion.
      words.emplace_back((letter == ')' || letter == '`') && rest.starts_with('/') ? "$" : "");
    } else {
      words.back() += letter;
    }
  }
  std::erase(words, "");
  return words;
}

bool is_interpreter(std::string_view word) {
  constexpr std::string_view kNames =
      ". source sh bash dash ksh zsh fish python pypy perl ruby node deno bun php lua tclsh awk "
      "gawk sed jq";
  const std::string_view name = word.substr(word.rfind('/') + 1);
  const std::string_view unversioned = name.substr(0, name.find_first_of("0123456789"));
  return std::ranges::count(words_of(kNames), unversioned) > 0;
}

}  // namespace

void GuardedPaths::guard(const HostPath& path, std::string_view reason) {
  const auto resolved = sys::resolve(path);
  if (!resolved) return;
  const auto add = [&](const HostPath& place) {
    const auto is_within = [&](const HostPath& tree) {
      return tree != place && tree.contains(place);
    };
    if (std::ranges::any_of(trees_, is_within) && reason_for(place, false) != reason)
      guarded_.push_back({place, reason});
  };
  add(resolved->path);
  for (const Link& link : resolved->links) add(link.at);
}

void GuardedPaths::guard_hooks(const HostPath& directory, const HostPath& work_tree) {
  // The scripts beside the hooks are usually theirs, unless they are the project itself.
  if (!directory.contains(work_tree)) guard(directory, kRunAsHook);
  for (const std::string_view name : words_of(kHookNames)) guard(directory / name, kRunAsHook);
}

void GuardedPaths::guard_program(std::string_view word, const HostPath& work_tree) {
  const auto guard_file = [&](const HostPath& path) {
    const auto file = sys::resolve(path);
    if (file && (file->kind == Resolved::Kind::file ||
                 (!file->exists() && word.find('/') != std::string_view::npos))) {
      guard(path, "git's settings run it");
    }
  };
  guard_file(git::path_in_setting(word, user_, work_tree));
  // An expansion at the start of a path nearly always gives the work tree or the home directory.
  const std::size_t slash = word.find('/', word.find_last_of("$`)"));
  if (slash == std::string_view::npos) return;
  guard_file(work_tree / word.substr(slash + 1));
  if (user_.home) guard_file(*user_.home / word.substr(slash + 1));
}

void GuardedPaths::guard_programs(std::string_view command, const HostPath& work_tree) {
  // Git runs some settings, such as gpg.program, without a shell.
  if (command.find_first_of("./") != std::string_view::npos) guard_program(command, work_tree);
  bool has_interpreter = false;
  for (const std::string& word : shell_words(command)) {
    // Otherwise a word with no dot or slash is a program on PATH, or its subcommand.
    if (has_interpreter) guard_program(word, work_tree);
    // A word may be a command itself, as after `sh -c`.
    if (word.size() < command.size()) guard_programs(word, work_tree);
    has_interpreter = has_interpreter || is_interpreter(word);
  }
}

void GuardedPaths::guard_work_tree(const HostPath& work_tree) {
  if (!work_trees_.insert(work_tree).second) return;
  const auto repository = git::repository_of(work_tree);
  const auto settings = git::Settings::read(user_, repository, git::Conditions::assumed);
  if (repository) guard_hooks(repository->common_directory / "hooks", work_tree);
  for (const HostPath& file : settings.files) {
    // A repository's own are judged by what changes in them.
    const bool is_own = repository && (file == repository->common_directory / "config" ||
                                       file == repository->git_directory / "config.worktree");
    const auto resolved = sys::resolve(file);
    if (!is_own || (resolved && resolved->path != file)) guard(file, "git reads settings from it");
  }
  for (const git::Setting& setting : settings.all) {
    if (setting.section == "core" && setting.key == "hookspath")
      guard_hooks(git::path_in_setting(setting.value, user_, work_tree), work_tree);
    if (setting.section == "init" && setting.key == "templatedir")
      guard(git::path_in_setting(setting.value, user_, work_tree), kRunAsHook);
    if (names_a_program(setting)) guard_programs(setting.value, work_tree);
  }
  guard_submodules(work_tree);
}

void GuardedPaths::guard_submodules(const HostPath& work_tree) {
  const auto modules = sys::read_if_regular(AT_FDCWD, (work_tree / ".gitmodules").str());
  for (const git::Setting& setting : git::parse_config(modules.value_or(""))) {
    const auto module = sys::resolve(work_tree / setting.value);
    if (setting.key == "path" && module && work_tree.contains(module->path) &&
        sys::exists(module->path / ".git")) {
      guard_work_tree(module->path);
    }
  }
}

std::string_view GuardedPaths::reason_for(const HostPath& path, bool is_link) const {
  for (const auto& [guarded, reason] : guarded_) {
    if (guarded.contains(path) || (is_link && path.contains(guarded))) return reason;
  }
  return {};
}

}  // namespace sandtrap
