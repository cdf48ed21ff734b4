#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"

namespace sandtrap {

/// One spelling for a Python package with its extras, versions and marker. Anything that an
/// installer could take for a URL, a path or an option is refused.
Result<std::string> normalise_requirement(std::string_view text);

}  // namespace sandtrap
