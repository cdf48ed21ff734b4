// RFC 9112. It recognises more than that allows, because servers do.
#include <algorithm>
#include <cctype>
#include <optional>

#include "base/ip_address.hpp"
#include "network/first_message.hpp"

namespace sandtrap {
namespace {

using Kind = FirstMessage::Kind;

constexpr std::size_t kLongestMethod = 32;
constexpr std::size_t kLongestSchemeOrHost = 256;
constexpr std::size_t kNowhere = std::string_view::npos;

bool is_method(std::string_view word) {
  const auto is_token_letter = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("!#$%&'*+-.^_`|~").find(letter) != kNowhere;
  };
  return word.size() <= kLongestMethod && std::ranges::all_of(word, is_token_letter);
}

/// A path, "*", a URL, or the HOST:PORT of a CONNECT.
bool is_target(std::string_view word) {
  return word.starts_with('/') || word.starts_with('*') || word.find(':') <= kLongestSchemeOrHost;
}

/// Whether more bytes could make a request line of `start`.
bool may_become_request(std::string_view start) {
  const auto words = words_of(start);
  if (!words.empty() && !is_method(words[0])) return false;
  if (words.size() < 2 || is_target(words[1])) return true;
  return words.size() == 2 && words[1].size() <= kLongestSchemeOrHost;
}

bool is_request_line(const std::vector<std::string_view>& words) {
  return words.size() >= 3 && is_method(words[0]) && is_target(words[1]) &&
         lowercase(words.back()).starts_with("http/");
}

/// Nothing until the line is whole.
std::optional<std::string_view> take_line(std::string_view& bytes) {
  const std::size_t end = bytes.find('\n');
  if (end == kNowhere) return std::nullopt;
  std::string_view line = bytes.substr(0, end);
  bytes.remove_prefix(end + 1);
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

/// With a port that is no number, as in a:b@c, the whole stands for the host and matches no rule.
std::string host_in(std::string_view authority) {
  const auto [host, port] = split_authority(authority);
  return std::string(!port || port->empty() || parse_port(*port) ? host : authority);
}

Strings hosts_in_target(std::string_view target) {
  if (target.starts_with('/') || target == "*") return {};
  if (const std::size_t scheme = target.find("://"); scheme != kNowhere) {
    target.remove_prefix(scheme + 3);
  }
  return {host_in(target.substr(0, target.find_first_of("/?")))};
}

/// Servers differ on where such a line ends, or on which field it belongs to.
bool is_ambiguous(std::string_view line) {
  return line.starts_with(' ') || line.starts_with('\t') || line.find('\r') != kNowhere;
}

FirstMessage read_fields(std::string_view bytes, Strings hosts) {
  while (const auto line = take_line(bytes)) {
    if (line->empty()) return {Kind::understood, std::move(hosts)};
    const std::size_t colon = line->find(':');
    if (is_ambiguous(*line) || colon == kNowhere) return {Kind::malformed};
    if (lowercase(trim(line->substr(0, colon))) == "host") {
      hosts.push_back(host_in(trim(line->substr(colon + 1))));
    }
  }
  return {Kind::unfinished};
}

}  // namespace

FirstMessage read_request_head(std::string_view bytes) {
  bytes.remove_prefix(std::min(bytes.size(), bytes.find_first_not_of("\r\n")));
  const auto line = take_line(bytes);
  if (!line) return {may_become_request(bytes) ? Kind::unfinished : Kind::foreign};
  const auto words = words_of(*line);
  if (!is_request_line(words)) return {Kind::foreign};
  if (is_ambiguous(*line)) return {Kind::malformed};
  return read_fields(bytes, hosts_in_target(words[1]));
}

}  // namespace sandtrap
