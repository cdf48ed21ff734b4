// The only code that changes the host's files.
#pragma once

#include "changes/apply.hpp"

namespace sandtrap {

/// `token` begins the names of its temporary files. The manifest gets what was done.
Result<> write_to_host(Layer& layer, const Changes& changes, const std::string& token,
                       const Progress& progress);

Failure changed_on_host(std::string_view paths);

}  // namespace sandtrap
