#include "network/dns_message.hpp"

#include <arpa/nameser.h>

#include "base/byte_reader.hpp"
#include "base/text.hpp"

namespace sandtrap {
namespace {

constexpr std::uint32_t kIsReply = 0x8000;
constexpr std::uint32_t kOpcode = 0x7800;
constexpr std::uint32_t kRecursionDesired = 0x0100;
constexpr std::uint32_t kRecursionAvailable = 0x0080;
constexpr std::uint32_t kPointerToQuestion = 0xc000 | NS_HFIXEDSZ;
constexpr std::uint32_t kSecondsToLive = 60;

/// Refuses compression: the first name of a message has nothing to point back to.
std::optional<std::vector<std::string_view>> read_labels(ByteReader& reader) {
  std::vector<std::string_view> labels;
  std::size_t size = 1;
  while (const std::size_t length = reader.number(1)) {
    size += 1 + length;
    if (length > NS_MAXLABEL || size > NS_MAXCDNAME) return std::nullopt;
    labels.push_back(reader.bytes(length));
  }
  return labels;
}

std::optional<HostName> host_name_of(const std::vector<std::string_view>& labels) {
  for (const std::string_view label : labels) {
    if (label.find('.') != std::string_view::npos) return std::nullopt;
  }
  return HostName::parse(join(labels, "."));
}

DnsQuery::Wants wants_of(std::uint32_t type, std::uint32_t record_class) {
  if (record_class == ns_c_in && type == ns_t_a) return DnsQuery::Wants::ipv4;
  if (record_class == ns_c_in && type == ns_t_aaaa) return DnsQuery::Wants::ipv6;
  return DnsQuery::Wants::other;
}

void append_words(std::string& packet, std::initializer_list<std::uint32_t> words) {
  for (const std::uint32_t word : words) packet += big_endian(word, 2);
}

std::string start_reply(const DnsQuery& query, std::uint32_t code, std::uint32_t answers) {
  const std::uint32_t flags =
      kIsReply | (query.recursion_desired ? kRecursionDesired : 0) | kRecursionAvailable | code;
  std::string packet;
  append_words(packet, {query.id, flags, 1, answers, 0, 0});
  return packet.append(query.question);
}

}  // namespace

std::optional<DnsQuery> parse_dns_query(std::string_view packet) {
  ByteReader reader(packet);
  const auto id = static_cast<std::uint16_t>(reader.number(2));
  const std::uint32_t flags = reader.number(2);
  const std::uint32_t questions = reader.number(2);
  reader.bytes(6);  // the counts of records, which are not read
  if ((flags & (kIsReply | kOpcode)) != 0 || questions != 1) return std::nullopt;

  std::string_view question = reader.rest();
  const auto labels = read_labels(reader);
  const std::uint32_t type = reader.number(2);
  const std::uint32_t record_class = reader.number(2);
  if (!labels || reader.ran_out()) return std::nullopt;
  question.remove_suffix(reader.rest().size());
  return DnsQuery{id, (flags & kRecursionDesired) != 0, question, host_name_of(*labels),
                  wants_of(type, record_class)};
}

std::string dns_no_such_name(const DnsQuery& query) { return start_reply(query, ns_r_nxdomain, 0); }

std::string dns_answer(const DnsQuery& query, const IpAddress& address) {
  if (query.wants != DnsQuery::Wants::ipv4) return start_reply(query, ns_r_noerror, 0);
  std::string packet = start_reply(query, ns_r_noerror, 1);
  append_words(packet, {kPointerToQuestion, ns_t_a, ns_c_in, 0, kSecondsToLive, NS_INADDRSZ,
                        address.word() >> 16U, address.word()});
  return packet;
}

}  // namespace sandtrap
