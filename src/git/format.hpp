// What the readers of git's files have in common. None of them runs git or trusts a byte.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace sandtrap::git {

enum class Hash : std::uint8_t { sha1, sha256 };

constexpr std::size_t size_of(Hash hash) { return hash == Hash::sha1 ? 20 : 32; }

struct Format {
  Hash hash = Hash::sha1;
  bool has_reftable = false;

  /// From the text of a repository's `config`.
  static Format of(std::string_view config);

  bool operator==(const Format&) const = default;
};

/// Whether a repository with this `config` also obeys its `config.worktree` files.
bool enables_work_tree_config(std::string_view config);

/// A directory as one side sees it. Paths are relative to that directory.
struct Files {
  /// Nothing unless a regular file is there.
  std::function<std::optional<std::string>(const std::string& path)> read;
  /// The regular files beneath `directory`, at any depth. Each path begins with `directory`.
  std::function<Strings(const std::string& directory)> list;
};

}  // namespace sandtrap::git
