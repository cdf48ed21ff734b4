// What the broker reads off the network: DNS queries, TLS and HTTP openings, a proxy's replies.
#include "harness.hpp"
#include "network/dns_message.hpp"
#include "network/first_message.hpp"
#include "network/tunnel.hpp"
#include "targets.hpp"

namespace sandtrap::fuzz {
namespace {

/// A verdict on a part stands for the whole, so how a client cuts its bytes cannot change it.
void insist_final_once_given(FirstMessage (*read)(std::string_view), std::string_view bytes) {
  const FirstMessage whole = read(bytes);
  for (std::size_t size = 0; size < bytes.size(); size += 1 + size / 16) {
    const FirstMessage part = read(bytes.substr(0, size));
    insist(part.kind == FirstMessage::Kind::unfinished || part == whole);
  }
  insist(whole.kind == FirstMessage::Kind::understood || whole.hosts.empty());
}

bool is_reply_to(std::string_view query, std::string_view question, std::string_view reply) {
  return reply.size() <= 512 && reply.substr(0, 2) == query.substr(0, 2) &&
         reply.substr(12).starts_with(question) && !parse_dns_query(reply);
}

}  // namespace

void try_dns(std::string_view bytes) {
  const auto query = parse_dns_query(bytes);
  if (!query) return;
  insist(bytes.substr(12).starts_with(query->question));
  insist(!query->name || HostName::parse(query->name->str()) == query->name);
  insist(is_reply_to(bytes, query->question, dns_no_such_name(*query)));
  insist(is_reply_to(bytes, query->question, dns_answer(*query, kLoopbackV4)));
}

void try_tls(std::string_view bytes) { insist_final_once_given(read_client_hello, bytes); }

void try_http(std::string_view bytes) {
  if (const auto reply = parse_proxy_reply(bytes))
    insist(reply->size <= bytes.size() && !parse_proxy_reply(bytes.substr(0, reply->size - 1)));
  insist_final_once_given(read_request_head, bytes);
}

}  // namespace sandtrap::fuzz
