// One description of a tool's parameters gives both their JSON Schema and their check.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/result.hpp"
#include "base/value.hpp"

namespace sandtrap::mcp {

struct Parameter {
  enum class Kind : std::uint8_t {
    text,
    word,  ///< Text that can be an argument of a program.
    words,
    seconds,
    offset,
    truth,
  };
  enum class Need : std::uint8_t { optional, required };

  std::string_view name;
  Kind kind;
  Need need;
  std::string_view description;
};

Value schema_of(std::span<const Parameter> parameters);

/// `arguments` is a table. Null counts as left out.
Result<> check_arguments(std::span<const Parameter> parameters, const Value& arguments);

/// Zero unless the member is a number.
double number_in(const Value& arguments, std::string_view name);

}  // namespace sandtrap::mcp
