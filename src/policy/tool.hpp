// A host tool, as a profile or a calling program declares it.
#pragma once

#include <optional>
#include <string>

#include "base/text.hpp"
#include "base/units.hpp"
#include "base/value.hpp"
#include "policy/fields.hpp"

namespace sandtrap {

/// A declaration with a `command` if there is an `origin`, and without one otherwise.
Result<Tool> read_tool(const Value& declaration, const Origin* origin);

}  // namespace sandtrap
