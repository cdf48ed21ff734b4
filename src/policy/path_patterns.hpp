// The patterns of --hide, matched one name at a time so that one walk can serve them all.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/path.hpp"
#include "base/text.hpp"

namespace sandtrap {

/// `*` matches within a name, and the name `**` stands for any number of directories. A pattern
/// with a leading `!` is an exception. The last pattern that matches a path decides.
class PathPatterns {
 public:
  struct Position {
    std::size_t pattern;
    std::size_t part;  ///< The first that is still to be matched.

    bool operator==(const Position&) const = default;
  };

  /// How far the patterns that can still match have got along a path.
  using Progress = std::vector<Position>;

  PathPatterns() = default;

  /// Relative patterns count from `base`.
  PathPatterns(const Strings& patterns, const HostPath& base);

  /// At a mount point or another name for a directory. Only a pattern without wildcards matches
  /// that place itself: whoever mounts a dummy on .env means to show it.
  [[nodiscard]] Progress at(std::string_view absolute_path) const;

  /// One name further. `is_searched` says whether `**` may stand for that name. In an
  /// exception it always may.
  [[nodiscard]] Progress after(const Progress& progress, std::string_view name,
                               bool is_searched) const;

  [[nodiscard]] bool selects(const Progress& progress) const;
  [[nodiscard]] bool is_complete(Position position) const;

  /// This path, or one beneath it.
  [[nodiscard]] bool can_select(const Progress& progress) const;

  /// Whether a pattern is at its `**`, so that it goes on into every directory.
  [[nodiscard]] bool searches(const Progress& progress) const;

  /// Whether `spelt_names` are not the only names with which a pattern can go on.
  [[nodiscard]] bool needs_listing(const Progress& progress) const;
  [[nodiscard]] Strings spelt_names(const Progress& progress) const;

  [[nodiscard]] Progress without_relative_searches(Progress progress) const;

  /// As it was given.
  [[nodiscard]] const std::string& text_of(Position position) const;

 private:
  enum class Kind { literal, wildcard, any_depth };

  struct Part {
    std::string text;
    Kind kind;
  };

  struct Pattern {
    std::string text;
    std::vector<Part> parts;
    bool is_exception = false;
    bool is_relative = false;

    [[nodiscard]] bool has(Kind kind) const {
      return std::ranges::count(parts, kind, &Part::kind) > 0;
    }
  };

  void add(const std::string& text, bool is_exception, const HostPath& base);
  void enter(Progress& progress, Position position) const;

  /// Null for a complete match.
  [[nodiscard]] const Part* part_at(Position position) const;

  /// Exceptions do not count: they alone are no reason to look anywhere.
  [[nodiscard]] bool waits_for(const Progress& progress, Kind kind) const;

  std::vector<Pattern> patterns_;
};

}  // namespace sandtrap
