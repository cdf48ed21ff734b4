#pragma once

#include "base/ip_address.hpp"
#include "sys/fd.hpp"

namespace sandtrap::sys {

/// The kernel's routing table. Unlike a list of the interfaces' addresses it cannot go stale, and
/// it knows of whole blocks that are routed to this machine.
class Routes {
 public:
  static Result<Routes> open();

  [[nodiscard]] Result<bool> leads_to_this_machine(const IpAddress& address) const;

 private:
  explicit Routes(Fd socket) : socket_(std::move(socket)) {}

  Fd socket_;
};

}  // namespace sandtrap::sys
