#pragma once

#include <string>

#include "base/value.hpp"

namespace sandtrap {

/// A plan's document, laid out for people.
std::string plan_as_text(const Value& plan);

}  // namespace sandtrap
