#include "supervise/streams/output_cap.hpp"

#include "base/encoding.hpp"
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

}  // namespace
}  // namespace sandtrap
