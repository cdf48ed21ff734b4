// {fmt} behind its light header: the formatting engine is compiled once, in format.cpp.
#pragma once

#include <fmt/core.h>

#include <string>

namespace sandtrap {
namespace detail {

std::string format_erased(fmt::string_view pattern, fmt::format_args arguments);

template <typename T>
const auto& formattable(const T& value) {
  if constexpr (requires { value.str(); }) {
    return value.str();
  } else {
    return value;
  }
}

template <typename T>
using Formattable = decltype(formattable(std::declval<const T&>()));

}  // namespace detail

/// fmt::format, which also takes anything with a str(), such as a path.
template <typename... Arguments>
std::string formatted(fmt::format_string<detail::Formattable<Arguments>...> pattern,
                      const Arguments&... arguments) {
  return detail::format_erased(pattern, fmt::make_format_args(detail::formattable(arguments)...));
}

}  // namespace sandtrap
