#include "invariants.hpp"

#include "network/dns_message.hpp"
#include "network/opening.hpp"
#include "network/tunnel.hpp"

namespace sandtrap {
namespace {

/// A verdict on a part stands for the whole, so how a client cuts its bytes cannot change it.
bool is_final_once_given(Opening (*read)(std::string_view), std::string_view bytes) {
  const Opening whole = read(bytes);
  for (std::size_t size = 0; size < bytes.size(); size += 1 + size / 16) {
    const Opening part = read(bytes.substr(0, size));
    if (part.kind != Opening::Kind::unfinished && part != whole) return false;
  }
  return whole.kind == Opening::Kind::understood || whole.hosts.empty();
}

bool is_reply_to(std::string_view query, std::string_view question, std::string_view reply) {
  return reply.size() <= 512 && reply.substr(0, 2) == query.substr(0, 2) &&
         reply.substr(12).starts_with(question) && !parse_dns_query(reply);
}

}  // namespace

bool dns_invariants_hold(std::string_view bytes) {
  const auto query = parse_dns_query(bytes);
  if (!query) return true;
  return bytes.substr(12).starts_with(query->question) &&
         (!query->name || HostName::parse(query->name->str()) == query->name) &&
         is_reply_to(bytes, query->question, dns_no_such_name(*query)) &&
         is_reply_to(bytes, query->question, dns_answer(*query, kLoopbackV4));
}

bool tls_invariants_hold(std::string_view bytes) {
  return is_final_once_given(read_tls_opening, bytes);
}

bool http_invariants_hold(std::string_view bytes) {
  const auto reply = parse_proxy_reply(bytes);
  if (reply &&
      (reply->size > bytes.size() || parse_proxy_reply(bytes.substr(0, reply->size - 1)))) {
    return false;
  }
  return is_final_once_given(read_http_opening, bytes);
}

}  // namespace sandtrap
