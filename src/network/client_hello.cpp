// RFC 8446, sections 4.1.2 and 5.1, and RFC 6066, section 3.
#include "base/byte_reader.hpp"
#include "network/first_message.hpp"

namespace sandtrap {
namespace {

using Kind = FirstMessage::Kind;

constexpr std::uint32_t kChangeCipherSpec = 20;
constexpr std::uint32_t kHandshake = 22;
constexpr std::uint32_t kHeartbeat = 24;
constexpr std::uint32_t kMajorVersion = 3;
constexpr std::uint32_t kShortestRecordOfSsl3 = 256;
constexpr std::uint32_t kClientHello = 1;
constexpr std::uint32_t kServerName = 0;

/// Some servers skip other records before the hello, and some ignore its record's version.
Kind recognise(std::string_view bytes) {
  ByteReader reader(bytes);
  const std::uint32_t type = reader.number(1);
  if (!reader.ran_out() && (type < kChangeCipherSpec || type > kHeartbeat)) return Kind::foreign;
  const bool has_version = reader.number(1) == kMajorVersion;
  const std::uint32_t minor_version = reader.number(1);
  const std::uint32_t length = reader.number(2);
  const bool has_hello = reader.number(1) == kClientHello && type == kHandshake;
  if (reader.ran_out()) return Kind::unfinished;
  // The little-endian lengths of MongoDB and MySQL look like a record of SSL 3.0, which is dead.
  const bool is_a_length = minor_version == 0 && length < kShortestRecordOfSsl3;
  return has_hello || (has_version && !is_a_length) ? Kind::understood : Kind::foreign;
}

bool read_server_names(std::string_view extension, Strings& hosts) {
  ByteReader outer(extension);
  ByteReader list(outer.counted(2));
  while (!list.at_end()) {
    list.number(1);  // the type of name, of which there is only one
    hosts.emplace_back(list.counted(2));
  }
  return outer.at_end() && !outer.ran_out() && !list.ran_out();
}

FirstMessage read_hello(std::string_view body) {
  ByteReader hello(body);
  hello.bytes(2 + 32);  // version and random
  hello.counted(1);     // session
  hello.counted(2);     // cipher suites
  hello.counted(1);     // compression methods
  ByteReader extensions(hello.at_end() ? std::string_view() : hello.counted(2));
  Strings hosts;
  while (!extensions.at_end()) {
    const std::uint32_t type = extensions.number(2);
    const std::string_view content = extensions.counted(2);
    if (type == kServerName && !read_server_names(content, hosts)) return {Kind::malformed};
  }
  if (hello.ran_out() || !hello.at_end() || extensions.ran_out()) return {Kind::malformed};
  return {Kind::understood, std::move(hosts)};
}

}  // namespace

FirstMessage read_client_hello(std::string_view bytes) {
  if (const Kind kind = recognise(bytes); kind != Kind::understood) return {kind};
  std::string handshake;
  for (ByteReader records(bytes); !records.at_end();) {
    if (records.number(1) != kHandshake) return {Kind::malformed};
    records.bytes(2);  // version
    const std::size_t length = records.number(2);
    // A server need not wait for the end of a record either.
    handshake += records.bytes(std::min(length, records.rest().size()));

    ByteReader message(handshake);
    if (!message.at_end() && message.number(1) != kClientHello) return {Kind::malformed};
    const std::string_view body = message.counted(3);
    if (!message.ran_out()) return read_hello(body);
  }
  return {Kind::unfinished};
}

}  // namespace sandtrap
