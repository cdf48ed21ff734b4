// The masks and pins that keep one run from reading secrets or from widening the next.
#pragma once

#include <vector>

#include "plan/view.hpp"
#include "survey/facts.hpp"

namespace sandtrap {

/// The steps to apply after all of `view`'s. A host path is guarded in every mount that shows it.
/// Fails if the view would let the command plant sandtrap's own files.
Result<std::vector<Step>> plan_guards(const HostFacts& facts, const View& view);

}  // namespace sandtrap
