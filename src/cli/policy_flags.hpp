// The flags of every verb that takes a policy.
#pragma once

#include <vector>

#include "app/profiles.hpp"
#include "cli/arguments.hpp"

namespace sandtrap {

/// --profile and one for each option, then `others`.
std::vector<const Flag*> policy_flags(std::initializer_list<const Flag*> others = {});

PolicyRequest policy_request(const Arguments& arguments);

}  // namespace sandtrap
