#pragma once

#include <string_view>
#include <tuple>

/// Names the members of a struct that travel in a message, in order. See sys/message.hpp.
#define SANDTRAP_FIELDS(...)                                    \
  [[nodiscard]] auto fields() { return std::tie(__VA_ARGS__); } \
  [[nodiscard]] auto fields() const { return std::tie(__VA_ARGS__); }

/// The same for a whole message, which a reader knows by its `tag`.
#define SANDTRAP_MESSAGE(tag, ...)              \
  static constexpr std::string_view kTag = tag; \
  SANDTRAP_FIELDS(__VA_ARGS__)
