#include "git/format.hpp"

#include "git/config.hpp"

namespace sandtrap::git {
namespace {

/// Git follows no include when it reads a repository's format.
std::string extension_in(const std::vector<Setting>& settings, std::string_view key) {
  std::string value;
  for (const Setting& setting : settings) {
    if (setting.is("extensions", key)) value = setting.value;
  }
  return value;
}

}  // namespace

Format Format::of(std::string_view config) {
  const auto settings = parse_config(config);
  return {extension_in(settings, "objectformat") == "sha256" ? Hash::sha256 : Hash::sha1,
          extension_in(settings, "refstorage") == "reftable"};
}

bool enables_work_tree_config(std::string_view config) {
  return means_true(extension_in(parse_config(config), "worktreeconfig"));
}

}  // namespace sandtrap::git
