// The event loop of `sandtrap mcp`.
#pragma once

#include <string>

#include "mcp/served_session.hpp"
#include "sys/signals.hpp"

namespace sandtrap::mcp {

/// Serves standard input and output until one is closed or a signal comes, and ends the calls in
/// active. Returns that signal, or zero. `signals` must take SIGPIPE.
Result<int> serve(const ServedSession& session, sys::SignalQueue& signals, std::string own_version);

}  // namespace sandtrap::mcp
