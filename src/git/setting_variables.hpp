// The settings that git takes from the environment.
#pragma once

#include <vector>

#include "git/settings.hpp"

namespace sandtrap::git {

/// Those that GIT_CONFIG_COUNT counts, and then GIT_CONFIG_PARAMETERS, each up to its first fault.
std::vector<Setting> settings_in_variables(const Surroundings& user);

}  // namespace sandtrap::git
