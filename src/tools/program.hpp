// Tools that are programs of the host.
#pragma once

#include <memory>

#include "policy/policy.hpp"
#include "survey/caller.hpp"
#include "survey/untrusted.hpp"
#include "tools/pending_call.hpp"

namespace sandtrap {

/// Makes each tool's program an absolute path. Refuses a command that names anything a sandbox
/// could have written.
Result<> pin_tool_programs(std::vector<Tool>& tools, const Caller& caller,
                           const UntrustedPlaces& untrusted);

/// The caller's variables, without the directories in which a sandbox could plant a program or a
/// module for the tool to pick up.
Strings environment_for_tools(const Caller& caller, const UntrustedPlaces& untrusted);

Result<std::unique_ptr<PendingCall>> start_tool_program(const Tool& tool, const Value& input,
                                                        const Strings& environment);

}  // namespace sandtrap
