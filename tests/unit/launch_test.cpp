#include <csignal>

#include "base/encoding.hpp"
#include "inside/messages.hpp"
#include "supervise/streams/output_cap.hpp"
#include "support.hpp"

namespace sandtrap {
namespace {

struct Capped {
  std::string text;
  bool truncated = false;
};

/// Drains the output after every piece, as a relay does.
Capped cap(std::string_view stream, Limit<Bytes> limit, std::size_t piece_size) {
  OutputCap output(limit);
  std::string text;
  for (std::size_t at = 0; at < stream.size(); at += piece_size) {
    std::string head;
    output.feed(stream.substr(at, piece_size), head);
    text += head;
  }
  output.finish(text);
  return {text, output.truncated()};
}

TEST_CASE("capped output keeps its head and tail, however it arrives") {
  const Examples<std::string_view, std::uint64_t> limits{
      {1, "0\n[sandtrap: 9 bytes omitted]\n"},
      {4, "01\n[sandtrap: 6 bytes omitted]\n89"},
      {9, "01234\n[sandtrap: 1 bytes omitted]\n6789"},
      {10, "0123456789"},
      {99, "0123456789"}};
  for (const auto& [limit, expected] : limits) {
    for (std::size_t piece_size = 1; piece_size <= 10; ++piece_size) {
      const Capped capped = cap("0123456789", Bytes{limit}, piece_size);
      CHECK(capped.text == expected);
      CHECK(capped.truncated == (limit < 10));
    }
  }
}

TEST_CASE("output without a cap passes at once, even half a character") {
  OutputCap output(std::nullopt);
  std::string text;
  output.feed("a\xE2\x82", text);
  CHECK(text == "a\xE2\x82");
}

TEST_CASE("the cap never cuts a character") {
  const std::string stream = repeated("aé€😀", 3);
  for (std::uint64_t limit = 1; limit < stream.size(); ++limit) {
    for (std::size_t piece_size = 1; piece_size <= 5; ++piece_size) {
      CAPTURE(limit);
      CAPTURE(piece_size);
      CHECK(is_utf8(cap(stream, Bytes{limit}, piece_size).text));
    }
  }
  CHECK(cap("€€€€", Bytes{8}, 1).text == "€\n[sandtrap: 6 bytes omitted]\n€");
  CHECK(cap("€€€", Bytes{9}, 1).text == "€€€");
}

struct Connection {
  std::pair<sys::Channel, sys::Channel> ends = value_of(sys::Channel::make_pair());
  sys::Channel& init = ends.first;
  sys::Channel& supervisor = ends.second;

  [[nodiscard]] ReceivedReport next_report() const {
    return value_of(receive_report(supervisor)).value();
  }
};

TEST_CASE_FIXTURE(Connection, "a request arrives whole") {
  value_of(send(supervisor, Request{Request::Kind::signal_all, SIGTERM}));
  const Request request = value_of(receive_request(init)).value();
  CHECK(request.kind == Request::Kind::signal_all);
  CHECK(request.signal == SIGTERM);
}

TEST_CASE_FIXTURE(Connection, "an error crosses between processes whole") {
  const Error sent{ErrorCode::unsafe_path, "two\nlines", "", ELOOP, "/a b"};
  value_of(send(init, Report{Report::Kind::failed, -7, sent}));
  const auto [report, descriptors] = next_report();
  CHECK(report.kind == Report::Kind::failed);
  CHECK(report.value == -7);
  CHECK(report.error.code == sent.code);
  CHECK(report.error.message == sent.message);
  CHECK(report.error.hint == sent.hint);
  CHECK(report.error.errno_value == sent.errno_value);
  CHECK(report.error.subject == sent.subject);
  CHECK(descriptors.empty());
}

TEST_CASE_FIXTURE(Connection, "a text that a packet cannot hold is cut, and the error arrives") {
  const std::string endless(2 * sys::Channel::kLargestPacket, 'x');
  const Error sent{ErrorCode::io_error, endless, std::string("a\0b", 3), 0, endless};
  value_of(send(init, Report{Report::Kind::failed, 0, sent}));
  const Error received = next_report().report.error;
  CHECK(received.message.starts_with("xxxx"));
  CHECK(received.hint == "a");
}

TEST_CASE_FIXTURE(Connection, "a descriptor arrives, and will not survive an exec") {
  const sys::Pipe pipe = value_of(sys::make_pipe());
  value_of(send(init, Report{Report::Kind::terminal}, {pipe.read_end.get()}));
  const Fd received = next_report().take_descriptor();
  CHECK(sys::same_file(value_of(sys::status_of(received.get())),
                       value_of(sys::status_of(pipe.read_end.get()))));
  CHECK(::fcntl(received.get(), F_GETFD) == FD_CLOEXEC);
}

TEST_CASE_FIXTURE(Connection, "the last report outlives a peer that left a request unread") {
  value_of(send(supervisor, Request{Request::Kind::park}));
  value_of(send(init, Report{Report::Kind::ended, 3}));
  init.close();
  CHECK(next_report().report.value == 3);
  CHECK_FALSE(value_of(receive_report(supervisor)).has_value());
}

TEST_CASE_FIXTURE(Connection, "a malformed packet is an error") {
  const auto packet = [](std::string_view fields) { return join(split(fields, '|'), {"\0", 1}); };
  for (const char* fields : {"1", "1|", "1|x", "1|2|3", " 1|2", "1|99999999999"}) {
    CAPTURE(fields);
    value_of(supervisor.send(packet(fields)));
    CHECK(error_of(receive_request(init)).errno_value == EBADMSG);
  }
  for (const char* fields : {"1|2", "1|2|3|4|5|6|a|b", "1|2|3|4|5|6|a|b|c|d", "1|2|3|x|5|6|a|b|c",
                             "1|99999999999|3|4|5|6|a|b|c", "||||||||"}) {
    CAPTURE(fields);
    value_of(init.send(packet(fields)));
    CHECK(error_of(receive_report(supervisor)).errno_value == EBADMSG);
  }
}

}  // namespace
}  // namespace sandtrap
