// libFuzzer's way in. SANDTRAP_FUZZ_TARGET chooses the target.
#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "targets.hpp"

namespace sandtrap::fuzz {
namespace {

const Target& chosen_target() {
  const char* name = std::getenv("SANDTRAP_FUZZ_TARGET");
  const auto* found = std::ranges::find(kTargets, name == nullptr ? "" : name, &Target::name);
  if (found == kTargets.end()) throw std::invalid_argument("SANDTRAP_FUZZ_TARGET names no target");
  return *found;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const Target& target = chosen_target();
  target.attempt({data, size});
  return 0;
}

}  // namespace sandtrap::fuzz
