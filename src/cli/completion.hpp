#pragma once

#include <string>

#include "base/text.hpp"

namespace sandtrap {

/// Answers the scripts of completions/. `words` follow "sandtrap", and the last is being typed.
///
/// The first line says what the shell should add by itself: "none", "files", "directories",
/// "profiles" (*.toml), or "command N" if a command begins at words[N]. Each further line is a
/// candidate, a tab and a description. After "--flag=", they complete the value alone.
std::string complete(const Strings& words);

}  // namespace sandtrap
