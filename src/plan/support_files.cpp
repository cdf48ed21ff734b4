#include "plan/support_files.hpp"

#include "base/format.hpp"
#include "policy/embedded.hpp"

namespace sandtrap {
namespace {

void append_to_list(std::string& list, std::string_view directory) {
  list.append(list.empty() ? "" : ":").append(directory);
}

}  // namespace

std::vector<Step> support_steps(const SupportFiles& support, Lifetime lifetime,
                                const std::optional<HostPath>& own_binary) {
  constexpr step::Scratch kOwnDirectory{0700};
  // Any of a session's commands may come with tools, or be Python.
  const bool lasts = lifetime == Lifetime::session;
  const bool serves_tools = support.tools || lasts;
  std::vector<Step> steps = support.steps;
  if (support.python_runner || serves_tools) {
    for (const auto& [name, text] : runner_files()) {
      steps.push_back({SandboxPath(support::kModules) / name, step::File{std::string(text)}});
    }
  }
  if (serves_tools) steps.push_back({SandboxPath(support::kSockets), kOwnDirectory});
  if (serves_tools && own_binary) {
    steps.push_back({SandboxPath(support::kPrograms) / support::kToolProgram,
                     step::Bind{*own_binary, Access::read_only}});
  }
  if (lasts) steps.push_back({SandboxPath(support::kState), kOwnDirectory});
  if (support.packages) {
    steps.push_back({SandboxPath(support::kPackages),
                     step::Bind{*support.packages, support.installs_packages ? Access::read_write
                                                                             : Access::read_only}});
  }
  return steps;
}

void activate_packages(Variables& environment) {
  const std::string first = formatted("{}/bin:", support::kPackages);
  if (std::string& path = environment["PATH"]; !path.starts_with(first)) path.insert(0, first);
  environment["VIRTUAL_ENV"] = support::kPackages;
}

void announce_tools(Variables& environment, const std::string& socket_name) {
  append_to_list(environment["PATH"], support::kPrograms);
  append_to_list(environment["PYTHONPATH"], support::kModules);
  environment[support::kToolsVariable] = (SandboxPath(support::kSockets) / socket_name).str();
}

}  // namespace sandtrap
