// A host tool, as a profile or a calling program declares it.
#pragma once

#include "base/text.hpp"
#include "base/value.hpp"
#include "policy/values.hpp"

namespace sandtrap {

/// A declaration with a `command` if there is an `origin`, and without one otherwise.
Result<Tool> read_tool(const Value& declaration, const Origin* origin);

/// The new tool replaces an earlier tool of the same name.
Result<> add_tool(Policy& policy, const Value& declaration, const Origin& origin);
Value write_tools(const Policy& policy);

/// Every part of an argument or a variable that a program could take for a path with a slash in it:
/// in an option, a list, a URL or a line for a shell. `home` takes the place of ~ and $HOME.
Strings paths_mentioned(std::string_view text, std::string_view home);

}  // namespace sandtrap
