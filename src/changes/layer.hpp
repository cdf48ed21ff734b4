// A workspace's writes, and the host directory that they lie over. The files were made by a
// sandbox, so nothing here follows a link or trusts a name.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "changes/exclusions.hpp"
#include "sys/manifest.hpp"

namespace sandtrap {

struct Layer {
  Fd files;
  Fd host;  ///< None for a workspace that began empty.
  sys::Manifest manifest;
  Exclusions exclusions;
};

enum class ChangeKind : std::uint8_t { added, modified, deleted };

constexpr auto names_of(ChangeKind /*any*/) {
  return std::to_array<std::string_view>({"added", "modified", "deleted"});
}

/// A directory that replaces a file, or the reverse, is a deletion and an addition.
struct Change {
  std::string path;
  std::optional<sys::FileStatus> before;  ///< On the host, now.
  std::optional<sys::FileStatus> after;
  bool conflicts = false;  ///< The host's file has changed too.
  /// False for what others imply: a directory that comes or goes with its files, and what is
  /// ignored in one that goes.
  bool is_listed = true;

  [[nodiscard]] ChangeKind kind() const {
    if (!before) return ChangeKind::added;
    return after ? ChangeKind::modified : ChangeKind::deleted;
  }
  [[nodiscard]] bool is_directory() const {
    return S_ISDIR((after ? after : before).value_or(sys::FileStatus{}).st_mode);
  }
};

using Changes = std::vector<Change>;

inline std::size_t count_listed(const Changes& changes) {
  return static_cast<std::size_t>(std::ranges::count_if(changes, &Change::is_listed));
}

/// For "a/b/c", "a/b" and "c". The workspace itself is ".".
std::string directory_part(const std::string& path);
std::string name_part(const std::string& path);

/// Opens the directory that holds `path` beneath `root`, through no link.
Result<Fd> open_parent(int root, const std::string& path);

bool is_whiteout(const sys::FileStatus& status);
bool is_opaque(int directory);

constexpr const char* kOpaqueAttribute = "user.overlay.opaque";

}  // namespace sandtrap
