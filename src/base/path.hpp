// Absolute, normalised paths. The type says which side of the boundary a path belongs to.
#pragma once

#include <algorithm>
#include <compare>
#include <string>
#include <string_view>

namespace sandtrap {
namespace detail {
/// Appends `path` to the normalised `base`, folding ".", ".." and repeated slashes as text.
std::string normalised(std::string base, std::string_view path);
}  // namespace detail

template <typename Side>
class AbsolutePath {
 public:
  AbsolutePath() = default;
  explicit AbsolutePath(std::string_view path) : text_(detail::normalised("/", path)) {}

  [[nodiscard]] const std::string& str() const { return text_; }
  [[nodiscard]] const char* c_str() const { return text_.c_str(); }
  [[nodiscard]] bool is_root() const { return text_.size() == 1; }
  [[nodiscard]] AbsolutePath parent() const { return *this / ".."; }
  [[nodiscard]] std::string name() const { return text_.substr(text_.rfind('/') + 1); }
  [[nodiscard]] std::ptrdiff_t depth() const {
    return is_root() ? 0 : std::ranges::count(text_, '/');
  }

  /// True for the path itself and for everything beneath it.
  [[nodiscard]] bool contains(const AbsolutePath& other) const {
    return other.text_.starts_with(text_) &&
           (is_root() || other.text_.size() == text_.size() || other.text_[text_.size()] == '/');
  }

  /// What follows `ancestor`, which must contain this path; empty if they are equal.
  [[nodiscard]] std::string relative_to(const AbsolutePath& ancestor) const {
    return text_.substr(std::min(text_.size(), ancestor.is_root() ? 1 : ancestor.text_.size() + 1));
  }

  /// An absolute `path` replaces this one.
  AbsolutePath operator/(std::string_view path) const {
    AbsolutePath joined;
    joined.text_ = detail::normalised(text_, path);
    return joined;
  }

  auto operator<=>(const AbsolutePath&) const = default;

 private:
  std::string text_ = "/";
};

using HostPath = AbsolutePath<struct HostSide>;
using SandboxPath = AbsolutePath<struct SandboxSide>;

inline SandboxPath same_path_inside(const HostPath& path) { return SandboxPath(path.str()); }

/// False if any part of `path` is empty, "." or "..".
bool is_plain_relative_path(std::string_view path);

/// True if one of `roots` contains `path`.
template <typename Range, typename Side>
bool any_contains(const Range& roots, const AbsolutePath<Side>& path) {
  return std::ranges::any_of(roots, [&](const auto& root) { return root.contains(path); });
}

}  // namespace sandtrap
