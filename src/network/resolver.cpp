#include "network/resolver.hpp"

// What replaces the calls below is too new for Debian 12, and ares_getaddrinfo needs NSS.
#define CARES_NO_DEPRECATED
#include <ares.h>
#include <arpa/nameser.h>

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "sys/file.hpp"

namespace sandtrap {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostLookups = 2048;
constexpr int kMostAddressesPerFamily = 4;
constexpr int kFirstTimeoutMs = 2000;
constexpr int kTries = 2;
constexpr Duration kShortestCaching = 1s;
constexpr Duration kLongestCaching = 30s;

IpAddress address_in(const ares_addrttl& record) {
  return IpAddress::v4(ntohl(record.ipaddr.s_addr));
}

IpAddress address_in(const ares_addr6ttl& record) {
  IpAddress address;
  std::memcpy(address.bytes.data(), &record.ip6addr, address.bytes.size());
  return address;
}

void conclude(Lookup& lookup) {
  const Instant now = Clock::now();
  lookup.expires = lookup.addresses.empty()
                       ? now + kShortestCaching
                       : std::clamp(lookup.expires, now + kShortestCaching, now + kLongestCaching);
}

template <typename Record, auto kParse>
void take_reply(void* pending, int status, int /*timeouts*/, unsigned char* reply, int size) {
  Lookup& lookup = *static_cast<Lookup*>(pending);
  std::array<Record, kMostAddressesPerFamily> records{};
  int count = kMostAddressesPerFamily;
  if (status == ARES_SUCCESS) status = kParse(reply, size, nullptr, records.data(), &count);
  if (status != ARES_SUCCESS) count = 0;
  for (const Record& record : std::span(records).first(static_cast<std::size_t>(count))) {
    lookup.addresses.push_back(address_in(record));
    lookup.expires = std::min(lookup.expires, Clock::now() + std::chrono::seconds(record.ttl));
  }
  if (--lookup.unanswered == 0) conclude(lookup);
}

Result<> checked_ares(int status) {
  if (status == ARES_SUCCESS) return {};
  return fail(ErrorCode::setup_failed,
              formatted("cannot set up name resolution: {}", ::ares_strerror(status)),
              "check /etc/resolv.conf, or name a server in SANDTRAP_DNS");
}

}  // namespace

Result<std::unique_ptr<Resolver>> Resolver::open(const std::vector<Endpoint>& servers) {
  std::unique_ptr<Resolver> resolver(new Resolver);
  resolver->hosts_file_ = sys::read_if_regular(AT_FDCWD, "/etc/hosts").value_or("");

  ares_options options{};
  options.timeout = kFirstTimeoutMs;
  options.tries = kTries;
  options.sock_state_cb_data = &resolver->sockets_;
  options.sock_state_cb = [](void* data, int socket, int reads, int writes) {
    auto& sockets = *static_cast<std::map<int, Interest>*>(data);
    sockets[socket] = {reads != 0, writes != 0};
    if (reads == 0 && writes == 0) sockets.erase(socket);
  };
  TRY(checked_ares(
      ::ares_init_options(&resolver->channel_, &options,
                          ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB)));
  if (servers.empty()) return resolver;

  const std::string list = join(servers, ",", [](const Endpoint& each) { return to_text(each); });
  TRY(checked_ares(::ares_set_servers_ports_csv(resolver->channel_, list.c_str())));
  return resolver;
}

Resolver::~Resolver() {
  if (channel_ != nullptr) ::ares_destroy(channel_);
}

std::shared_ptr<const Lookup> Resolver::look_up(const HostName& name) {
  std::erase_if(lookups_, [now = Clock::now(), full = lookups_.size() >= kMostLookups](auto& each) {
    return each.second->is_done() && (full || each.second->expires <= now);
  });
  if (const auto known = lookups_.find(name); known != lookups_.end()) return known->second;

  auto lookup = std::make_shared<Lookup>();
  if (lookups_.size() >= kMostLookups) return lookup;
  lookups_.emplace(name, lookup);
  lookup->addresses = addresses_in_hosts_file(hosts_file_, name);
  if (lookup->addresses.empty()) ask_dns(name, *lookup);
  return lookup;
}

void Resolver::ask_dns(const HostName& name, Lookup& lookup) {
  lookup.unanswered = 2;
  ::ares_query(channel_, name.str().c_str(), ns_c_in, ns_t_a,
               take_reply<ares_addrttl, ::ares_parse_a_reply>, &lookup);
  ::ares_query(channel_, name.str().c_str(), ns_c_in, ns_t_aaaa,
               take_reply<ares_addr6ttl, ::ares_parse_aaaa_reply>, &lookup);
}

void Resolver::watch(sys::Poller& poller) {
  const auto process = [this](int readable, int writable) {
    return [=, this] { ::ares_process_fd(channel_, readable, writable); };
  };
  for (const auto& [socket, interest] : sockets_) {
    if (interest.reads) poller.when_readable(socket, process(socket, ARES_SOCKET_BAD));
    if (interest.writes) poller.when_writable(socket, process(ARES_SOCKET_BAD, socket));
  }
  if (timeval left{}; ::ares_timeout(channel_, nullptr, &left) != nullptr) {
    poller.at(
        Clock::now() + std::chrono::seconds(left.tv_sec) + std::chrono::microseconds(left.tv_usec),
        process(ARES_SOCKET_BAD, ARES_SOCKET_BAD));
  }
}

std::vector<IpAddress> addresses_in_hosts_file(std::string_view file, const HostName& name) {
  const auto is_name = [&](std::string_view word) { return HostName::parse(word) == name; };
  std::vector<IpAddress> addresses;
  for (const std::string_view line : split(file, '\n')) {
    const auto words = words_of(line.substr(0, line.find('#')));
    if (words.empty() || std::none_of(words.begin() + 1, words.end(), is_name)) continue;
    if (const auto address = parse_address(words.front())) addresses.push_back(*address);
  }
  return addresses;
}

}  // namespace sandtrap
