#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "policy/network_rules.hpp"
#include "sys/poller.hpp"

struct ares_channeldata;
#include <string_view>

namespace sandtrap {

struct Lookup {
  std::vector<IpAddress> addresses;
  int unanswered = 0;
  Instant expires = Instant::max();

  [[nodiscard]] bool is_done() const { return unanswered == 0; }
};

/// Finds addresses in the host's hosts file, then in DNS, with c-ares. It appends no search domain:
/// the name that a rule allowed is the name that is asked for.
class Resolver {
 public:
  /// Reads all the files that it will ever need. Without `servers` it asks those of resolv.conf.
  static Result<std::unique_ptr<Resolver>> open(const std::vector<Endpoint>& servers);

  Resolver(Resolver&&) = delete;
  ~Resolver();

  /// All who ask for one name at about the same time share one look-up.
  std::shared_ptr<const Lookup> look_up(const HostName& name);

  void watch(sys::Poller& poller);

 private:
  struct Interest {
    bool reads;
    bool writes;
  };

  Resolver() = default;
  void ask_dns(const HostName& name, Lookup& lookup);

  ares_channeldata* channel_ = nullptr;
  std::string hosts_file_;
  std::map<int, Interest> sockets_;
  std::map<HostName, std::shared_ptr<Lookup>> lookups_;  ///< c-ares points at those not yet done.
};

/// What a file in the format of hosts(5) has for `name`.
std::vector<IpAddress> addresses_in_hosts_file(std::string_view file, const HostName& name);

}  // namespace sandtrap
