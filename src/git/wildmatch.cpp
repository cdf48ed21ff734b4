#include "git/wildmatch.hpp"

#include <algorithm>
#include <cctype>
#include <cwctype>
#include <optional>
#include <string>

namespace sandtrap::git {
namespace {

int code_of(char letter) { return static_cast<unsigned char>(letter); }

/// Nothing for a class that does not exist.
std::optional<bool> is_in_class(std::string_view name, int letter, bool ignores_case) {
  const auto type =
      std::wctype(ignores_case && name == "upper" ? "alpha" : std::string(name).c_str());
  if (type == 0) return std::nullopt;
  return letter < 0x80 && std::iswctype(static_cast<std::wint_t>(letter), type) != 0;
}

/// Takes one letter, which may be escaped. At the end of the pattern it gives -1.
int take_literal(std::string_view& pattern) {
  if (pattern.starts_with('\\')) pattern.remove_prefix(1);
  if (pattern.empty()) return -1;
  const int letter = code_of(pattern.front());
  pattern.remove_prefix(1);
  return letter;
}

/// Takes a class, a range or a letter, and says whether `letter` is in it.
std::optional<bool> take_set_member(std::string_view& pattern, int letter, bool ignores_case) {
  if (pattern.starts_with("[:")) {
    const std::size_t end = pattern.find(']');
    if (end == std::string_view::npos) return std::nullopt;
    if (end > 2 && pattern[end - 1] == ':') {
      const std::string_view name = pattern.substr(2, end - 3);
      pattern.remove_prefix(end + 1);
      return is_in_class(name, letter, ignores_case);
    }
  }
  const int low = take_literal(pattern);
  if (low < 0) return std::nullopt;
  if (!pattern.starts_with('-') || pattern.starts_with("-]")) return letter == low;
  pattern.remove_prefix(1);
  const int high = take_literal(pattern);
  const auto is_between = [&](int code) { return low <= code && code <= high; };
  return letter == low || is_between(letter) || (ignores_case && is_between(std::toupper(letter)));
}

/// Takes what stands for one letter, and says whether it matches. A malformed set never does.
bool take_match(std::string_view& pattern, char original, bool ignores_case) {
  const auto folded = [&](char each) {
    return ignores_case ? std::tolower(code_of(each)) : code_of(each);
  };
  const int letter = folded(original);
  const char first = pattern.front();
  if (first == '\\') return take_literal(pattern) == letter;
  pattern.remove_prefix(1);
  if (first == '?') return letter != '/';
  if (first != '[') return folded(first) == letter;

  const bool is_negated = pattern.starts_with('!') || pattern.starts_with('^');
  if (is_negated) pattern.remove_prefix(1);
  bool is_member = false;
  do {
    const auto matches = take_set_member(pattern, letter, ignores_case);
    if (!matches) return false;
    is_member = is_member || *matches;
  } while (!pattern.starts_with(']'));
  pattern.remove_prefix(1);
  return is_member != is_negated && letter != '/';
}

/// A later star can absorb whatever an earlier star of its kind could, so it is enough to go back
/// to the last `*` and the last `**/`.
class WildMatcher {
 public:
  WildMatcher(std::string_view pattern, std::string_view path, bool ignores_case)
      : whole_(pattern), now_{pattern, path}, ignores_case_(ignores_case) {}

  bool matches() {
    while (!now_.pattern.empty() || !now_.path.empty()) {
      if (!(now_.pattern.starts_with('*') ? take_stars() : take_letter()) && !go_back()) {
        return false;
      }
    }
    return true;
  }

 private:
  struct Position {
    std::string_view pattern;
    std::string_view path;
  };

  bool take_letter() {
    if (now_.pattern.empty() || now_.path.empty() ||
        !take_match(now_.pattern, now_.path.front(), ignores_case_)) {
      return false;
    }
    if (now_.path.front() == '/') star_.reset();
    now_.path.remove_prefix(1);
    return true;
  }

  bool take_stars() {
    std::string_view& pattern = now_.pattern;
    const std::size_t at = whole_.size() - pattern.size();
    const bool is_double = pattern.starts_with("**") && (at == 0 || whole_[at - 1] == '/');
    pattern.remove_prefix(std::min(pattern.size(), pattern.find_first_not_of('*')));
    const bool is_escaped = pattern.starts_with("\\/");
    if (is_double && pattern.empty()) {
      now_.path = {};
    } else if (is_double && (is_escaped || pattern.starts_with('/'))) {
      pattern.remove_prefix(is_escaped ? 2 : 1);
      double_star_ = now_;
      // An escaped slash must be there, so at least one directory is skipped.
      return !is_escaped;
    } else {
      star_ = now_;
    }
    return true;
  }

  bool go_back() {
    if (star_ && !star_->path.empty() && star_->path.front() != '/') {
      star_->path.remove_prefix(1);
      now_ = *star_;
      return true;
    }
    star_.reset();
    const std::size_t slash = double_star_ ? double_star_->path.find('/') : std::string_view::npos;
    if (slash == std::string_view::npos) return false;
    double_star_->path.remove_prefix(slash + 1);
    now_ = *double_star_;
    return true;
  }

  std::string_view whole_;
  Position now_;
  bool ignores_case_;
  std::optional<Position> star_;
  std::optional<Position> double_star_;
};

}  // namespace

bool wildmatch(std::string_view pattern, std::string_view path, bool ignores_case) {
  return WildMatcher(pattern, path, ignores_case).matches();
}

}  // namespace sandtrap::git
