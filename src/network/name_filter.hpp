#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "network/allowlist.hpp"

namespace sandtrap {

/// Keeps a client from asking an allowed address, which a CDN may share, for another host.
///
/// No server acts on half a ClientHello or half a request head. So bytes pass as they come, and
/// only the piece that would finish a forbidden first message is stopped. Nothing is held back and
/// there is no timer, so no other protocol can stall and no client can outwait the check.
class NameFilter {
 public:
  static constexpr std::size_t kLongestFirstMessage = 32768;

  NameFilter(const NetworkRules& rules, Destination destination)
      : rules_(&rules), destination_(std::move(destination)) {}

  /// Why `next` must not follow what has passed, if it must not.
  std::optional<NetworkRefusal> examine(std::string_view next);

  /// Takes the part of `next` that went on to the server.
  void passed(std::string_view bytes);

 private:
  [[nodiscard]] std::optional<NetworkRefusal> judge(std::string_view host) const;

  const NetworkRules* rules_;
  Destination destination_;
  std::string passed_;
  bool satisfied_ = false;
};

}  // namespace sandtrap
