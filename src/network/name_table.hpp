#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "policy/network_rules.hpp"

namespace sandtrap {

/// Gives each name a loopback address of its own in 127.64.0.0/10, so that the address which a
/// client connects to says which name it meant.
class NameTable {
 public:
  /// Beyond this many names, the oldest is forgotten. Its address rests for millions of names
  /// before it is reused, so a client that kept it reaches nothing instead of another host.
  static constexpr std::uint32_t kMostNames = 16384;

  IpAddress address_for(const HostName& name);
  [[nodiscard]] std::optional<HostName> name_at(const IpAddress& address) const;

 private:
  std::map<HostName, std::uint32_t> numbers_;
  std::map<std::uint32_t, HostName> names_;
  std::uint64_t given_ = 0;
};

}  // namespace sandtrap
