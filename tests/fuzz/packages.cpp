// What decides an installation: requirements, PEP 723 headers, pip's and uv's settings, and the
// recipe that the cache keeps of it.
#include "harness.hpp"
#include "packages/index_settings.hpp"
#include "packages/package_cache.hpp"
#include "packages/script_header.hpp"
#include "policy/requirement.hpp"
#include "scratch.hpp"
#include "targets.hpp"

namespace sandtrap::fuzz {
namespace {

/// No installer may take it for an option, a path or a URL.
void insist_plain_requirement(const std::string& requirement) {
  insist(!requirement.starts_with('-') && !requirement.starts_with('.'));
  insist(!has_any_of(requirement, "/\\@:#$\r\n") && !has_any_of(requirement, kNul));
  insist(must(normalise_requirement(requirement)) == requirement);
}

void try_index_settings(std::string_view text, const char* file) {
  const Scratch scratch;
  scratch.add_file(file, text);
  // The first keeps this machine's pip.conf out of it.
  const Strings variables{"PIP_CONFIG_FILE=/dev/null",
                          formatted("UV_CONFIG_FILE={}", scratch.at(file))};
  Caller caller;
  caller.home = scratch.at(".");
  caller.environment = environment_of(variables);
  const auto settings = read_index_settings(caller, {});
  if (!settings) return;
  for (const auto& [name, value] : settings->variables(caller)) {
    insist(!value.empty() && !has_any_of(value, "\r\n") && !has_any_of(value, kNul));
  }
}

/// A damaged recipe does not hide its environment, which could then never be pruned.
void try_recipe(std::string_view text) {
  const Scratch scratch;
  Caller caller;
  caller.home = scratch.at(".");
  const PackageCache cache = must(PackageCache::establish(caller));
  scratch.add_file(".cache/sandtrap/environments/entry/recipe.json", text);
  const auto entries = must(cache.list());
  insist(entries.size() == 1 && entries.front().name == "entry");
}

void try_credentials(std::string_view password) {
  if (has_any_of(password, "/ \n")) return;
  insist(without_credentials(formatted("see https://me:{}@index.test/a@b", password)) ==
         "see https://index.test/a@b");
}

}  // namespace

void try_packages(std::string_view bytes) {
  if (const auto requirement = normalise_requirement(bytes)) insist_plain_requirement(*requirement);
  for (const std::string& each : script_dependencies(bytes, "script.py").value_or(Strings()))
    insist_plain_requirement(each);
  try_credentials(bytes);
  if (bytes.starts_with('{')) try_recipe(bytes);
  try_index_settings(bytes, has_part(bytes, "\"") ? "uv.toml" : "pip.conf");
}

}  // namespace sandtrap::fuzz
