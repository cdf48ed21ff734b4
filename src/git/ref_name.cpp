#include "git/ref_name.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace sandtrap::git {

bool is_ref_name(std::string_view name) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  const auto is_control = [](unsigned char letter) { return letter <= ' ' || letter == 0x7F; };
  const auto is_bad_level = [](std::string_view level) {
    return level.empty() || level.starts_with('.') || level.ends_with(".lock");
  };
  return !name.empty() && name != "@" && !name.ends_with('.') && !has("..") && !has("@{") &&
         name.find_first_of("~^:?*[\\") == std::string_view::npos &&
         std::ranges::none_of(name, is_control) &&
         std::ranges::none_of(split(name, '/'), is_bad_level);
}

bool is_ref_path(std::string_view name) {
  // From "ref" in gitglossary(7).
  constexpr std::string_view kRootRefs =
      "HEAD *_HEAD AUTO_MERGE BISECT_EXPECTED_REV NOTES_MERGE_PARTIAL NOTES_MERGE_REF "
      "MERGE_AUTOSTASH";
  if (name.starts_with("refs/")) return is_ref_name(name);
  return name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_-") == std::string_view::npos &&
         matches_any_of(name, kRootRefs);
}

}  // namespace sandtrap::git
