#pragma once

#include <string>

namespace sandtrap {

/// The whole life of a session's keeper. It prints nothing: a failure to start goes to its first
/// client. Returns the exit status.
int keep_session(const std::string& name);

}  // namespace sandtrap
