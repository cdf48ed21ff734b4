// What each file of a git directory is for, after gitrepository-layout(5).
#pragma once

#include <cstdint>
#include <string_view>

namespace sandtrap::git {

enum class Role : std::uint8_t {
  object,  ///< Named by its content: a loose object, a part of a pack, or a shared index.
  cache,   ///< Derived from the objects and refs, and made again when it is missing.
  refs,    ///< Stores refs or their logs.
  index,
  head,
  config,
  scratch,  ///< Git writes it in passing, and never misses it.
  inert,    ///< State that git keeps, and that names no program.
  to_do,    ///< The rest of a rebase or a cherry-pick, which can name a program.
  pointer,  ///< Ties a linked work tree to its repository.
  other,    ///< A hook, or anything else that git might obey.
};

/// `path` is relative to the innermost git directory that holds it.
Role role_of(std::string_view path);

/// Some file systems ignore case.
bool is_dot_git(std::string_view name);
bool is_beneath_dot_git(std::string_view path);

/// Whether git would take a file of this content for a repository's HEAD.
bool is_valid_head(std::string_view content);

/// Whether a file of the role `to_do` names a program.
bool to_do_runs_a_program(std::string_view path, std::string_view content);

}  // namespace sandtrap::git
