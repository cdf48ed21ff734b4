#include "plan/proxy.hpp"

#include <algorithm>

namespace sandtrap {
namespace {

constexpr Port kHttpPort = 80;

/// The lower-case variable wins, as it does for curl and Python.
std::string_view either(const Environment& environment, std::string_view name) {
  return trim(environment.get(lowercase(name)).value_or(environment.get(name).value_or("")));
}

/// The message leaves the URL out: it may hold a password.
Failure unusable(std::string_view why) {
  return fail(ErrorCode::invalid_value, formatted("cannot use the proxy in HTTPS_PROXY: {}", why),
              "write http://[USER:PASSWORD@]HOST:PORT, or unset HTTPS_PROXY and https_proxy");
}

Result<ProxyPlan> parse_proxy(std::string_view url) {
  if (const std::size_t end = url.find("://"); end != std::string_view::npos) {
    if (lowercase(url.substr(0, end)) != "http") return unusable("it is not an http:// proxy");
    url.remove_prefix(end + 3);
  }
  ProxyPlan proxy;
  if (const std::size_t at = url.rfind('@'); at != std::string_view::npos) {
    proxy.credentials = url.substr(0, at);
    url.remove_prefix(at + 1);
  }
  const auto [host, port_text] = split_authority(url.substr(0, url.find('/')));
  const auto port = port_text ? parse_port(*port_text) : kHttpPort;
  if (!port || !(HostName::parse(host) || parse_address(host))) {
    return unusable("its host or port is malformed");
  }
  proxy.host = host;
  proxy.port = *port;
  return proxy;
}

bool entry_covers(std::string_view entry, const HostName& name, Port wanted) {
  auto [host, port] = split_authority(entry);
  if (port && parse_port(*port) != wanted) return false;
  if (host == "*") return true;
  if (host.starts_with('*')) host.remove_prefix(1);
  if (host.starts_with('.')) host.remove_prefix(1);
  const auto domain = HostName::parse(host);
  return domain && (name == *domain || name.is_below(domain->str()));
}

}  // namespace

bool ProxyPlan::is_bypassed_for(const HostName& name, Port wanted) const {
  return std::ranges::any_of(
      bypass, [&](const std::string& entry) { return entry_covers(entry, name, wanted); });
}

Result<std::optional<ProxyPlan>> plan_proxy(const Environment& environment) {
  const std::string_view url = either(environment, "HTTPS_PROXY");
  if (url.empty()) return std::optional<ProxyPlan>();
  ProxyPlan proxy = TRY(parse_proxy(url));
  for (const std::string_view piece : split(either(environment, "NO_PROXY"), ',')) {
    for (const std::string_view entry : words_of(piece)) proxy.bypass.emplace_back(entry);
  }
  return std::optional(std::move(proxy));
}

}  // namespace sandtrap
