#include "network/tunnel.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace sandtrap {
namespace {

constexpr std::size_t kLongestReply = 16384;

int status_in(std::string_view head) {
  const auto words = words_of(head.substr(0, head.find('\n')));
  if (words.size() < 2 || !words[0].starts_with("HTTP/1.") || words[1].size() != 3) return 0;
  return parse_number<std::uint16_t>(words[1]).value_or(0);
}

}  // namespace

std::string tunnel_request(const Destination& destination, std::string_view credentials) {
  std::string request = formatted("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n", to_text(destination));
  if (!credentials.empty()) {
    const bool has_password = credentials.find(':') != std::string_view::npos;
    request += formatted("Proxy-Authorization: Basic {}\r\n",
                         base64(percent_decoded(credentials) + (has_password ? "" : ":")));
  }
  return request + "\r\n";
}

std::optional<ProxyReply> parse_proxy_reply(std::string_view bytes) {
  const std::size_t last_line = std::min(bytes.find("\n\r\n"), bytes.find("\n\n"));
  if (last_line == std::string_view::npos) return std::nullopt;
  return ProxyReply{status_in(bytes), bytes.find('\n', last_line + 1) + 1};
}

Tunnel::Tunnel(Fd proxy, std::string_view request) : socket_(std::move(proxy)) {
  // A new socket has room for it.
  const ssize_t sent = ::send(socket_.get(), request.data(), request.size(), MSG_NOSIGNAL);
  if (sent != std::ssize(request)) status_ = 0;
}

void Tunnel::watch(sys::Poller& poller) {
  poller.when_readable(socket_.get(), [this] { status_ = read_some(); });
}

std::optional<int> Tunnel::read_some() {
  // It only peeks at first, because a server that speaks first may be in the same packet.
  std::array<char, kLongestReply> buffer;
  const std::size_t before = reply_.size();
  const ssize_t size = ::recv(socket_.get(), buffer.data(), buffer.size() - before, MSG_PEEK);
  if (size < 0 && errno == EAGAIN) return std::nullopt;
  if (size <= 0) return 0;
  reply_.append(buffer.data(), static_cast<std::size_t>(size));

  const auto reply = parse_proxy_reply(reply_);
  const std::size_t taken = (reply ? reply->size : reply_.size()) - before;
  if (::recv(socket_.get(), buffer.data(), taken, 0) != static_cast<ssize_t>(taken)) return 0;
  if (reply) return reply->status;
  return reply_.size() < kLongestReply ? std::nullopt : std::optional(0);
}

}  // namespace sandtrap
