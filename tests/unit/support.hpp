#pragma once

#include <doctest/doctest.h>

#include <initializer_list>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.hpp"
#include "base/text.hpp"

template <>
struct doctest::StringMaker<sandtrap::Strings> {
  static String convert(const sandtrap::Strings& texts) {
    return sandtrap::formatted("[{}]", sandtrap::join(texts, ", ")).c_str();
  }
};

namespace sandtrap {

/// Rows of an input and what is expected of it.
template <typename Expected = std::string_view, typename Input = std::string_view>
using Examples = std::vector<std::pair<Input, Expected>>;

/// Ends the test unless `result` is a success.
template <typename T>
T value_of(Result<T> result) {
  if (!result) FAIL(result.error().message);
  return detail::unwrap(result);
}

/// Ends the test unless `result` is a failure.
template <typename T>
Error error_of(const Result<T>& result) {
  REQUIRE_FALSE(result.has_value());
  return result.error();
}

inline bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline std::string repeated(std::string_view piece, std::size_t times) {
  std::string text;
  for (; times > 0; --times) text += piece;
  return text;
}

}  // namespace sandtrap
