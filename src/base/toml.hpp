#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"
#include "base/value.hpp"

namespace sandtrap {

constexpr int kDeepestNesting = 32;

/// A table whose members are in file order. Errors begin with "FILE_NAME:LINE".
Result<Value> parse_toml(std::string_view text, std::string_view file_name);

/// Members without a value are left out.
std::string to_toml(const Value::Table& members);

}  // namespace sandtrap
