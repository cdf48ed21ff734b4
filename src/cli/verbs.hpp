// Each verb takes the arguments after its name, and returns the exit status.
#pragma once

#include "base/text.hpp"

namespace sandtrap {

int run_verb(const Strings& arguments);
int profile_verb(const Strings& arguments);

}  // namespace sandtrap
