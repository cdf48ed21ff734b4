// `sandtrap session history`.
#pragma once

#include "cli/verbs.hpp"

namespace sandtrap {

Verb history_subverb();

/// A command as a shell would need it typed, and safe for a terminal.
std::string as_typed(const Strings& words);

}  // namespace sandtrap
