#include "plan/fittings.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "policy/embedded.hpp"

namespace sandtrap {
namespace {

void append_to_list(std::string& list, std::string_view directory) {
  list.append(list.empty() ? "" : ":").append(directory);
}

}  // namespace

std::vector<Step> fitted_steps(const Fittings& fittings,
                               const std::optional<HostPath>& own_binary) {
  constexpr step::Scratch kOwnDirectory{0700};
  const bool serves_tools = fittings.tools || fittings.for_session;
  std::vector<Step> steps = fittings.steps;
  if (fittings.python_runner || serves_tools) {
    for (const auto& [name, text] : runner_files()) {
      steps.push_back({SandboxPath(fitted::kModules) / name, step::File{std::string(text)}});
    }
  }
  if (serves_tools) steps.push_back({SandboxPath(fitted::kSockets), kOwnDirectory});
  if (serves_tools && own_binary) {
    steps.push_back({SandboxPath(fitted::kPrograms) / fitted::kToolProgram,
                     step::Bind{*own_binary, Access::read_only}});
  }
  if (fittings.for_session) steps.push_back({SandboxPath(fitted::kState), kOwnDirectory});
  if (fittings.packages) {
    steps.push_back(
        {SandboxPath(fitted::kPackages),
         step::Bind{*fittings.packages,
                    fittings.installs_packages ? Access::read_write : Access::read_only}});
  }
  return steps;
}

void activate_packages(Variables& environment) {
  const std::string first = formatted("{}/bin:", fitted::kPackages);
  if (std::string& path = environment["PATH"]; !path.starts_with(first)) path.insert(0, first);
  environment["VIRTUAL_ENV"] = fitted::kPackages;
}

void announce_tools(Variables& environment, const std::string& socket_name) {
  append_to_list(environment["PATH"], fitted::kPrograms);
  append_to_list(environment["PYTHONPATH"], fitted::kModules);
  environment[fitted::kToolsVariable] = (SandboxPath(fitted::kSockets) / socket_name).str();
}

}  // namespace sandtrap
