#include "supervise/denials.hpp"

#include <algorithm>

namespace sandtrap {

void Denials::add(Denial denial) {
  const auto of_its_kind = std::ranges::count(list_, denial.kind, &Denial::kind);
  if (static_cast<std::size_t>(of_its_kind) < kMost && std::ranges::count(list_, denial) == 0) {
    list_.push_back(std::move(denial));
  }
}

}  // namespace sandtrap
