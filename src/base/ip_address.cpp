#include "base/ip_address.hpp"

#include <arpa/inet.h>

#include "base/format.hpp"
#include "base/text.hpp"

namespace sandtrap {
namespace {

std::string_view without_brackets(std::string_view text) {
  return text.starts_with('[') && text.ends_with(']') ? text.substr(1, text.size() - 2) : text;
}

}  // namespace

Authority split_authority(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return {text, std::nullopt};
  const std::string_view host = text.substr(0, colon);
  const bool is_within_ipv6 = host.find(':') != std::string_view::npos && !host.ends_with(']');
  if (is_within_ipv6) return {text, std::nullopt};
  return {host, text.substr(colon + 1)};
}

std::optional<IpAddress> parse_address(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  if (in_addr v4{}; ::inet_pton(AF_INET, std::string(text).c_str(), &v4) == 1) {
    return IpAddress::v4(ntohl(v4.s_addr));
  }
  IpAddress v6;
  if (::inet_pton(AF_INET6, std::string(without_brackets(text)).c_str(), v6.bytes.data()) == 1) {
    return v6;
  }
  return std::nullopt;
}

std::optional<Port> parse_port(std::string_view text) {
  const auto port = parse_number<Port>(text);
  return port == 0 ? std::nullopt : port;
}

std::string to_text(const IpAddress& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  const bool v4 = address.is_v4();
  return ::inet_ntop(v4 ? AF_INET : AF_INET6, &address.bytes.at(v4 ? 12 : 0), text.data(),
                     text.size());
}

std::string to_text(const Endpoint& endpoint) {
  const std::string address = to_text(endpoint.address);
  return endpoint.address.is_v4() ? formatted("{}:{}", address, endpoint.port)
                                  : formatted("[{}]:{}", address, endpoint.port);
}

}  // namespace sandtrap
