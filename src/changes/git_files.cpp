#include "changes/git_files.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "base/text.hpp"

namespace sandtrap {
namespace {

std::uint32_t big_endian(std::string_view bytes) {
  std::uint32_t number = 0;
  for (const char byte : bytes) number = number << 8U | static_cast<unsigned char>(byte);
  return number;
}

/// Each entry without its cached status. Nothing unless it is a plain index of version 2 or 3, with
/// SHA-1 names, as gitformat-index(5) describes it.
std::optional<std::string> staged_in(std::string_view index) {
  constexpr std::size_t kHeader = 12;
  constexpr std::size_t kMode = 24;
  constexpr std::size_t kObjectName = 40;
  constexpr std::size_t kFlags = 60;
  constexpr std::uint32_t kExtended = 0x4000;
  constexpr std::uint32_t kNameLength = 0xFFF;
  if (index.size() < kHeader || !index.starts_with("DIRC") || big_endian(index.substr(4, 4)) > 3) {
    return std::nullopt;
  }
  std::string staged;
  std::uint32_t count = big_endian(index.substr(8, 4));
  for (index.remove_prefix(kHeader); count > 0; --count) {
    if (index.size() < kFlags + 2) return std::nullopt;
    const std::uint32_t flags = big_endian(index.substr(kFlags, 2));
    const std::size_t name = kFlags + ((flags & kExtended) != 0 ? 4 : 2);
    const std::size_t end = index.find('\0', name);
    if (end == std::string_view::npos || end - name != (flags & kNameLength)) return std::nullopt;
    staged.append(index.substr(kMode, 4)).append(index.substr(kObjectName, end + 1 - kObjectName));
    index.remove_prefix(std::min(index.size(), (end + 8) / 8 * 8));
  }
  // A split index keeps its entries elsewhere.
  return index.starts_with("link") ? std::nullopt : std::optional(staged);
}

}  // namespace

std::optional<std::string_view> path_in_git_directory(std::string_view path) {
  while (!path.empty()) {
    const std::string_view name = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(path.size(), name.size() + 1));
    // Some file systems ignore case.
    if (name.size() == 4 && lowercase(name) == ".git") return path;
  }
  return std::nullopt;
}

bool is_git_scratch_file(std::string_view path) {
  constexpr auto kAtTheTop =
      std::to_array<std::string_view>({"COMMIT_EDITMSG", "TAG_EDITMSG", "ORIG_HEAD", "FETCH_HEAD",
                                       "AUTO_MERGE", "gc.log", "gc.pid"});
  const std::string_view inner = path_in_git_directory(path).value_or("");
  return inner.ends_with(".lock") || std::ranges::count(kAtTheTop, inner) > 0 ||
         (inner.starts_with("objects/") && inner.find("/tmp_") != std::string_view::npos);
}

bool is_git_data(std::string_view path) {
  constexpr auto kTrees = std::to_array<std::string_view>({"objects", "refs", "logs"});
  constexpr auto kFiles =
      std::to_array<std::string_view>({"index", "HEAD", "packed-refs", "info/refs"});
  const std::string_view inner = path_in_git_directory(path).value_or("");
  // Alternates name other repositories, and a .git in here would be a repository of its own.
  if (lowercase(inner).ends_with("alternates") || path_in_git_directory(inner)) return false;
  return std::ranges::count(kTrees, inner.substr(0, inner.find('/'))) > 0 ||
         std::ranges::count(kFiles, inner) > 0;
}

bool same_git_index(std::string_view left, std::string_view right) {
  const auto staged = staged_in(left);
  return staged && staged == staged_in(right);
}

bool is_valid_git_head(std::string_view content) {
  constexpr std::size_t kShortestObjectName = 40;
  if (content.starts_with("ref:")) return trim(content.substr(4)).starts_with("refs/");
  return content.size() >= kShortestObjectName &&
         content.find_first_not_of("0123456789abcdefABCDEF") >= kShortestObjectName;
}

}  // namespace sandtrap
