#pragma once

#include "network/allowlist.hpp"
#include "network/name_table.hpp"
#include "sys/fd.hpp"
#include "sys/poller.hpp"

namespace sandtrap {

/// The sandbox's DNS server. It answers from the rules alone and passes no query on.
class NameServer {
 public:
  NameServer(Fd socket, const NetworkRules& rules, OnRefusal refuse)
      : socket_(std::move(socket)), rules_(rules), refuse_(std::move(refuse)) {}

  void watch(sys::Poller& poller);

  [[nodiscard]] const NameTable& names() const { return names_; }

 private:
  bool serve_one();
  std::optional<std::string> reply_to(std::string_view packet);

  Fd socket_;
  const NetworkRules& rules_;
  OnRefusal refuse_;
  NameTable names_;
};

}  // namespace sandtrap
