#include <random>

#include "network/dns_message.hpp"
#include "network/first_message.hpp"
#include "network/name_filter.hpp"
#include "network/tunnel.hpp"
#include "support.hpp"
#include "targets.hpp"

namespace sandtrap {
namespace {

using namespace std::string_literals;

/// The same numbers with every standard library.
class Dice {
 public:
  explicit Dice(std::uint32_t seed) : engine_(seed) {}

  std::size_t below(std::size_t bound) { return engine_() % bound; }

  std::string host_name() {
    std::string name;
    for (std::size_t labels = below(4); labels > 0; --labels) {
      name += std::string(1 + below(50), "abc-_019"[below(8)]) + '.';
    }
    return name + "test";
  }

  std::string mutated(std::string bytes) {
    for (std::size_t edits = 1 + below(4); edits > 0 && !bytes.empty(); --edits) {
      const std::size_t at = below(bytes.size());
      switch (below(4)) {
        case 0: bytes[at] = static_cast<char>(below(256)); break;
        case 1: bytes.insert(at, 1, "\0\1\3\r\n :."[below(8)]); break;
        case 2: bytes.insert(at, bytes.substr(below(bytes.size()), below(20))); break;
        default: bytes.erase(at, below(8));
      }
    }
    return bytes;
  }

 private:
  std::mt19937 engine_;
};

std::string counted(std::size_t width, const std::string& bytes) {
  std::string field;
  while (width-- > 0) field.push_back(static_cast<char>(bytes.size() >> (8 * width)));
  return field + bytes;
}

std::string dns_query(std::string_view name, char type = 1) {
  std::string packet = "\x12\x34\1\0\0\1\0\0\0\0\0\0"s;
  for (const std::string_view label : split(name, '.')) packet += counted(1, std::string(label));
  return packet + "\0\0"s + type + "\0\1"s;
}

std::string server_name(const std::string& name) {
  return "\0\0"s + counted(2, counted(2, '\0' + counted(2, name)));
}

std::string client_hello(const std::string& extensions) {
  return '\1' + counted(3, "\3\3" + std::string(32, 'r') + counted(1, "session") +
                               counted(2, "\x13\1") + counted(1, "\0"s) + counted(2, extensions));
}

std::string in_records(const std::string& handshake, std::size_t size = 16384) {
  std::string records;
  for (std::size_t at = 0; at < handshake.size(); at += size) {
    records += "\x16\3\1" + counted(2, handshake.substr(at, size));
  }
  return records;
}

std::string tls_for(const std::string& name) { return in_records(client_hello(server_name(name))); }
std::string http_for(const std::string& name) {
  return "GET / HTTP/1.1\r\nHost: " + name + "\r\n\r\n";
}

std::string described(const FirstMessage& opening) {
  constexpr std::array kNames{"unfinished", "for", "foreign", "malformed"};
  Strings words{kNames.at(static_cast<std::size_t>(opening.kind))};
  words.insert(words.end(), opening.hosts.begin(), opening.hosts.end());
  return join(words, " ");
}

TEST_CASE("a DNS reply repeats the question as it was spelt") {
  const std::string packet = dns_query("Mock.TEST");
  const DnsQuery query = parse_dns_query(packet).value();
  CHECK(query.name.value().str() == "mock.test");
  const std::string question = packet.substr(12);
  CHECK(dns_no_such_name(query) == "\x12\x34\x81\x83\0\1\0\0\0\0\0\0"s + question);
  CHECK(dns_answer(query, IpAddress::v4(0x7f400102)) ==
        "\x12\x34\x81\x80\0\1\0\1\0\0\0\0"s + question +
            "\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4\x7f\x40\1\2"s);
}

TEST_CASE("a name that exists has no record of another type") {
  const std::string packet = dns_query("mock.test", 28);
  CHECK(dns_answer(parse_dns_query(packet).value(), kLoopbackV4) ==
        "\x12\x34\x81\x80\0\1\0\0\0\0\0\0"s + packet.substr(12));
}

TEST_CASE("what is not one whole question gets no reply") {
  const std::string good = dns_query("mock.test");
  for (std::size_t size = 0; size < good.size(); ++size) {
    CHECK_FALSE(parse_dns_query(good.substr(0, size)));
  }
  CHECK_FALSE(parse_dns_query(std::string(good).replace(5, 1, "\2")));
  CHECK_FALSE(parse_dns_query(good.substr(0, 12) + "\xc0\x0c" + std::string(300, '\0')));
  CHECK_FALSE(parse_dns_query(dns_query(repeated("a.", 127) + "a")));
}

TEST_CASE("a dot inside a label does not make a subdomain") {
  const std::string packet = dns_query("aXmock.test").replace(14, 1, ".");
  CHECK_FALSE(parse_dns_query(packet).value().name);
}

TEST_CASE("TLS openings") {
  const std::string padding = "\0\x15"s + counted(2, "pad");
  const std::string hello = tls_for("a.test");
  const Examples<std::string_view, std::string> examples{
      {hello + "\x17\3\3 early data", "for a.test"},
      {in_records(client_hello(padding)), "for"},
      {in_records(client_hello(server_name("a") + padding + server_name("b"))), "for a b"},
      {std::string(hello).replace(1, 2, "\0\0"s), "for a.test"},
      {std::string(hello).replace(3, 1, "\x10"), "for a.test"},
      {"\x16\3\1\0\0"s + hello, "for a.test"},
      {"\x15\3\1\0\2\1\0"s + hello, "malformed"},
      {in_records(client_hello("\0\0\0\x09"s)), "malformed"},
      {in_records(client_hello("\0\0"s + counted(2, counted(2, "\0\0\x09"s)))), "malformed"},
      {in_records("\2\0\0\0"s), "malformed"},
      {"\x16\0\0\0\0\0"s, "foreign"},
      {"SSH-2.0", "foreign"},
  };
  for (const auto& [bytes, expected] : examples) {
    CHECK(described(read_client_hello(bytes)) == expected);
  }
}

TEST_CASE("HTTP openings") {
  const Examples<> examples{
      {"GET / HTTP/1.1\r\nX-Host: b\r\nhOST:\ta.test:80 \r\n\r\nHost: c\r\n", "for a.test"},
      {"\r\n\nPROPFIND\t*  http/1.1\nHost : a\nHost: b\n\n", "for a b"},
      {"GET http://a:80/b:c HTTP/1.1\r\nHost: d\r\n\r\n", "for a d"},
      {"GET http://a:x@b/ HTTP/1.1\r\n\r\n", "for a:x@b"},
      {"CONNECT a:443 HTTP/1.1\r\n\r\n", "for a"},
      {"GET / HTTP/1.0\r\n\r\n", "for"},
      {"GET / HTTP/1.1\r\nHost: a\r\n", "unfinished"},
      {"GET / HTTP/1.1\r\nHost: a\r\n .b: c\r\n\r\n", "malformed"},
      {"GET / HTTP/1.1\r\nX: y\rHost: b\r\n\r\n", "malformed"},
      {"GET / HTTP/1.1\r\nHost\r\n\r\n", "malformed"},
      {"EHLO a.test\r\n", "foreign"},
      {"SET key value", "foreign"},
      {R"({"a": "b:c)", "foreign"},
  };
  for (const auto& [bytes, expected] : examples) {
    CHECK(described(read_request_head(bytes)) == expected);
  }
}

TEST_CASE("any name is read back from any query and any cutting of a hello") {
  Dice dice(1);
  for (int round = 0; round < 300; ++round) {
    const std::string name = dice.host_name();
    CAPTURE(name);
    CHECK(parse_dns_query(dns_query(name)).value().name.value().str() == name);
    const std::string hello = in_records(client_hello(server_name(name)), 1 + dice.below(100));
    CHECK(read_client_hello(hello).hosts == Strings{name});
    CHECK(described(read_client_hello(hello.substr(0, dice.below(hello.size())))) == "unfinished");
  }
}

TEST_CASE("the parsers' invariants hold for mutated messages") {
  Dice dice(2);
  for (int round = 0; round < 2000; ++round) {
    CAPTURE(round);
    const std::string name = dice.host_name();
    REQUIRE_NOTHROW(fuzz::try_dns(dice.mutated(dns_query(name))));
    REQUIRE_NOTHROW(fuzz::try_tls(dice.mutated(tls_for(name))));
    REQUIRE_NOTHROW(fuzz::try_http(dice.mutated(http_for(name))));
  }
}

/// Whether all of `bytes` gets through, if it comes in random pieces of which the server takes a
/// random part.
bool passes_screen(std::string_view bytes, Dice& dice) {
  const NetworkRules rules{{value_of(parse_host_rule("*.mock.test"))}, {}, {}, {}};
  NameFilter filter(rules, {HostName::parse("a.mock.test").value(), 443});
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, 1 + dice.below(bytes.size()));
    if (filter.examine(piece)) return false;
    const std::size_t taken = dice.below(piece.size() + 1);
    filter.passed(piece.substr(0, taken));
    bytes.remove_prefix(taken);
  }
  return true;
}

TEST_CASE("the screen's verdict does not depend on how the bytes arrive") {
  Dice dice(3);
  for (int round = 0; round < 100; ++round) {
    for (const auto opening_for : {tls_for, http_for}) {
      REQUIRE(passes_screen(opening_for("B.mock.test.") + "anything", dice));
      for (const char* other : {"mock.test", "192.0.2.1", "b.test/.mock.test", ""}) {
        REQUIRE_FALSE(passes_screen(opening_for(other), dice));
      }
    }
  }
  CHECK(passes_screen(std::string(2 * NameFilter::kLongestFirstMessage, 'x'), dice));
  CHECK_FALSE(passes_screen("GET /" + std::string(NameFilter::kLongestFirstMessage, 'x'), dice));
}

TEST_CASE("a proxy's reply ends at its blank line") {
  CHECK_FALSE(parse_proxy_reply("HTTP/1.1 200 OK\r\n\r"));
  const ProxyReply reply = parse_proxy_reply("HTTP/1.0 200 OK\r\n\r\n220\n\n").value();
  CHECK((reply.status == 200 && reply.size == 19));
  CHECK(parse_proxy_reply("SSH 200 OK\n\n").value().status == 0);
}

TEST_CASE("a proxy's credentials are decoded, and cannot add a field") {
  const Destination destination{HostName::parse("a.test").value(), 22};
  CHECK(tunnel_request(destination, "") == "CONNECT a.test:22 HTTP/1.1\r\nHost: a.test:22\r\n\r\n");
  CHECK(mentions(tunnel_request(destination, "u:%0a%z%4"), "Basic dToKJXolNA==\r\n"));
  CHECK(mentions(tunnel_request(destination, "token"), "Basic dG9rZW46\r\n"));
}

}  // namespace
}  // namespace sandtrap
