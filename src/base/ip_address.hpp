#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sandtrap {

using Port = std::uint16_t;

/// IPv4 is held in its IPv4-mapped form, so no address has a second spelling for a rule to miss.
struct IpAddress {
  std::array<std::uint8_t, 16> bytes{};

  static constexpr IpAddress v4(std::uint32_t number) {
    const auto byte = [&](unsigned shift) { return static_cast<std::uint8_t>(number >> shift); };
    return {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, byte(24), byte(16), byte(8), byte(0)}};
  }

  /// The four bytes from `offset` on. By default they are the number of an IPv4 address.
  [[nodiscard]] constexpr std::uint32_t word(std::size_t offset = 12) const {
    std::uint32_t number = 0;
    for (std::size_t i = offset; i < offset + 4; ++i) number = number << 8U | bytes.at(i);
    return number;
  }

  [[nodiscard]] constexpr bool is_v4() const { return *this == v4(word()); }
  bool operator==(const IpAddress&) const = default;
};

constexpr IpAddress kLoopbackV4 = IpAddress::v4(0x7f000001);
constexpr IpAddress kLoopbackV6{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};

struct Endpoint {
  IpAddress address;
  Port port = 0;

  bool operator==(const Endpoint&) const = default;
};

/// "HOST", "HOST:PORT" or "[HOST]:PORT", taken apart but not checked.
struct Authority {
  std::string_view host;
  std::optional<std::string_view> port;
};

Authority split_authority(std::string_view text);

/// Dotted decimal, or IPv6 with or without brackets.
std::optional<IpAddress> parse_address(std::string_view text);

/// From 1 to 65535.
std::optional<Port> parse_port(std::string_view text);

std::string to_text(const IpAddress& address);
std::string to_text(const Endpoint& endpoint);

}  // namespace sandtrap
