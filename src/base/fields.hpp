#pragma once

#include <tuple>

/// Names the members of a struct that travel in a message, in order. See sys/message.hpp.
#define SANDTRAP_FIELDS(...)                                    \
  [[nodiscard]] auto fields() { return std::tie(__VA_ARGS__); } \
  [[nodiscard]] auto fields() const { return std::tie(__VA_ARGS__); }
