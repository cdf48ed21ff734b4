#include "changes/tool_files.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "git/wildmatch.hpp"

namespace sandtrap {

bool glob_reaches(std::string_view glob, std::string_view path, bool is_link) {
  // Some file systems ignore case.
  if (git::wildmatch(glob, path, true)) return true;
  const std::size_t slash = glob.rfind('/');
  if (!is_link || slash == std::string_view::npos) return false;
  const std::string_view directory = glob.substr(0, slash);
  return directory != "**" && glob_reaches(directory, path, true);
}

ToolFiles::ToolFiles() {
  for (const TrustRule& rule : trust_table()) {
    for (const std::string_view glob : words_of(rule.paths)) {
      const std::string_view first = glob.substr(0, glob.find('/'));
      const bool is_plain = first.find_first_of("*?[") == std::string_view::npos;
      patterns_.emplace(is_plain ? lowercase(first) : "*", Pattern{glob, &rule});
    }
  }
}

std::string_view ToolFiles::reason_for(
    const std::string& path, bool is_link,
    const std::function<bool(const std::string&)>& is_fresh_clone) const {
  std::size_t start = 0;
  for (const std::string_view name : split(path, '/')) {
    const std::string_view rest = std::string_view(path).substr(start);
    for (const std::string& key : {lowercase(name), std::string("*")}) {
      for (auto [at, end] = patterns_.equal_range(key); at != end; ++at) {
        const auto& [glob, rule] = at->second;
        if (glob_reaches(glob, rest, is_link) &&
            (rule->anywhere || start == 0 || !is_fresh_clone(path.substr(0, start - 1)))) {
          return rule->reason;
        }
      }
    }
    if (std::ranges::count(dependency_directories(), name) > 0) break;
    start += name.size() + 1;
  }
  return {};
}

}  // namespace sandtrap
