#include "base/encoding.hpp"
#include "base/json.hpp"
#include "base/path.hpp"
#include "base/toml.hpp"
#include "base/units.hpp"
#include "support.hpp"

namespace sandtrap {
namespace {

using namespace std::literals;

constexpr std::uint64_t kMebibyte = 1U << 20U;

template <typename Parse>
void check_refusals(const Parse& parse, const Examples<>& refusals) {
  for (const auto& example : refusals) {
    const auto& [text, reason] = example;
    CAPTURE(example.first);
    const Error error = error_of(parse(text));
    CHECK(error.message == formatted("'{}' {}", text, reason));
    CHECK(error.code == ErrorCode::invalid_value);
    CHECK_FALSE(error.hint.empty());
  }
}

TEST_CASE("sizes are binary and forgiving") {
  const Examples<std::uint64_t> sizes{
      {"1", 1},
      {"4096b", 4096},
      {"2k", 2048},
      {"512M", 512 * kMebibyte},
      {"512MB", 512 * kMebibyte},
      {" 512 MiB ", 512 * kMebibyte},
      {"1.5g", 1536 * kMebibyte},
      {"1T", kMebibyte * kMebibyte},
      {"9007199254740991", (1ULL << 53U) - 1},
  };
  for (const auto& [text, count] : sizes) CHECK(value_of(parse_size(text)).count == count);
}

TEST_CASE("a malformed, empty or overflowing size is refused") {
  check_refusals(parse_size, {
                                 {"", "is not a size"},
                                 {"M", "is not a size"},
                                 {"-1", "is not a size"},
                                 {"1e3", "is not a size"},
                                 {"1.2.3", "is not a size"},
                                 {"1X", "is not a size"},
                                 {"1M1K", "is not a size"},
                                 {"50%", "is not a size"},
                                 {"inf", "is not a size"},
                                 {"0", "is less than one byte"},
                                 {"0.5", "is less than one byte"},
                                 {"8P", "is too large"},
                                 {"18446744073709551617", "is too large"},
                             });
}

TEST_CASE("a quota is a size or a share of memory") {
  const Bytes memory{1000};
  CHECK(bytes_of(value_of(parse_quota("25%")), memory).count == 250);
  CHECK(bytes_of(value_of(parse_quota("100 %")), memory).count == 1000);
  CHECK(bytes_of(value_of(parse_quota("2K")), memory).count == 2048);
  check_refusals(parse_quota, {{"0%", "is not a share of memory"},
                               {"100.1%", "is not a share of memory"},
                               {"%", "is not a size"}});
}

TEST_CASE("a duration adds up its terms, and a bare number is seconds") {
  const Examples<Duration> durations{{"30", 30s},   {"0.25", 250ms},  {"500ms", 500ms},
                                     {"2m", 2min},  {"1h30m", 90min}, {"1 Hour 5 sec", 3605s},
                                     {"1.5d", 36h}, {"1ns", 1ns}};
  for (const auto& [text, length] : durations) {
    CHECK(value_of(parse_duration(text)).count() == length.count());
  }
}

TEST_CASE("a malformed, empty or overflowing duration is refused") {
  check_refusals(parse_duration, {
                                     {"", "is not a duration"},
                                     {"s", "is not a duration"},
                                     {"-1s", "is not a duration"},
                                     {"1h30", "is not a duration"},
                                     {"1y", "is not a duration"},
                                     {"0", "is no time at all"},
                                     {"0.1ns", "is no time at all"},
                                     {"36501d", "is too long"},
                                     {"36500d36500d36500d", "is too long"},
                                     {"99999999999999999999", "is too long"},
                                 });
}

TEST_CASE("exact spellings survive a round trip") {
  for (const auto text : {"1B"sv, "1025B"sv, "1K"sv, "1536M"sv, "7P"sv, "12.5%"sv, "0.001%"sv}) {
    CHECK(to_text(value_of(parse_quota(text))) == text);
  }
  for (const auto text : {"1ns"sv, "1001us"sv, "1500ms"sv, "61s"sv, "90m"sv, "25h"sv, "36500d"sv}) {
    CHECK(to_text(value_of(parse_duration(text))) == text);
  }
}

TEST_CASE("sizes for people have one decimal") {
  CHECK(to_rounded_text(Bytes{0}) == "0B");
  CHECK(to_rounded_text(Bytes{1536}) == "1.5K");
  CHECK(to_rounded_text(Bytes{12080 * kMebibyte}) == "11.8G");
}

TEST_CASE("joining paths normalises them and never climbs above the root") {
  const Examples<> joins{{"", "/a/b"},     {"c", "/a/b/c"},      {"./c//d/", "/a/b/c/d"},
                         {"../c", "/a/c"}, {"../../../..", "/"}, {"/c", "/c"},
                         {"/../c", "/c"},  {"...", "/a/b/..."}};
  for (const auto& [path, joined] : joins) CHECK((HostPath("/a/b") / path).str() == joined);
}

TEST_CASE("a path contains others by whole names") {
  const HostPath home("/home/ada");
  CHECK(home.contains(home));
  CHECK(home.contains(home / "src"));
  CHECK(HostPath().contains(home));
  CHECK_FALSE(home.contains(HostPath("/home/adam")));
  CHECK_FALSE(home.contains(home.parent()));
}

TEST_CASE("a path comes apart into names") {
  const HostPath path("/a/b/c");
  CHECK(path.name() == "c");
  CHECK(path.depth() == 3);
  CHECK(path.relative_to(HostPath("/a")) == "b/c");
  CHECK(path.relative_to(HostPath()) == "a/b/c");
  CHECK(path.relative_to(path).empty());
  CHECK(HostPath().parent().is_root());
  CHECK(HostPath().depth() == 0);
}

TEST_CASE("split keeps empty pieces and words_of drops them") {
  CHECK(join(split(":a::b:", ':'), "|") == "|a||b|");
  CHECK(split("", ':').size() == 1);
  CHECK(join(words_of(" a \t b\r\nc "), "|") == "a|b|c");
  CHECK(words_of(" \n").empty());
}

TEST_CASE("a number must be the whole text, and fit") {
  CHECK(parse_number<int>("-12") == -12);
  for (const char* text : {"", " 1", "1 ", "1x", "+1", "2147483648"}) {
    CAPTURE(text);
    CHECK_FALSE(parse_number<int>(text).has_value());
  }
}

TEST_CASE("only the star is special in a wildcard") {
  const Examples<> matches{{"*", ""},
                           {"LC_*", "LC_"},
                           {"LC_*", "LC_ALL"},
                           {"*.pem", "a.pem.pem"},
                           {"a*b*c", "a-b-b-c"},
                           {"[a]?", "[a]?"}};
  const Examples<> misses{{"", "a"},        {"a", "ab"},   {"LC_*", "XLC_ALL"},
                          {"ab*ba", "aba"}, {"*a*a", "a"}, {"?", "a"}};
  for (const auto& [pattern, text] : matches) CHECK(matches_wildcard(pattern, text));
  for (const auto& [pattern, text] : misses) CHECK_FALSE(matches_wildcard(pattern, text));
}

TEST_CASE("the nearest word is the fewest edits away") {
  const std::vector<std::string_view> words{"agent", "strict", "ci"};
  for (const auto& [word, meant] :
       Examples<>{{"agnet", "agent"}, {"strct", "strict"}, {"", "ci"}}) {
    CHECK(nearest(word, words) == meant);
  }
}

TEST_CASE("a word is quoted for the shell only where it must be") {
  const Examples<> words{{"/a/b-1.c", "/a/b-1.c"}, {"", "''"},   {"a b", "'a b'"},
                         {"$x", "'$x'"},           {"~", "'~'"}, {"it's", R"('it'\''s')"}};
  for (const auto& [word, quoted] : words) CHECK(shell_quoted(word) == quoted);
}

TEST_CASE("UTF-8 excludes overlong forms, surrogates and cut characters") {
  CHECK(is_utf8("aé€😀\xF4\x8F\xBF\xBF"));
  for (const char* bytes : {"\x80", "\xC0\x80", "\xE0\x9F\xBF", "\xF0\x8F\xBF\xBF", "\xED\xA0\x80",
                            "\xF4\x90\x80\x80", "\xE2\x82", "\xC3(", "\xFF"}) {
    CAPTURE(printable(bytes));
    CHECK_FALSE(is_utf8(bytes));
  }
}

TEST_CASE("a character that was cut is dropped, and a whole one kept") {
  constexpr std::string_view kText = "a😀b";
  for (std::size_t cut = 2; cut < 5; ++cut) {
    CHECK(without_partial_end(kText.substr(0, cut)) == "a");
    CHECK(without_partial_start(kText.substr(cut)) == "b");
  }
  CHECK(without_partial_end("a😀") == "a😀");
  CHECK(without_partial_start("😀b") == "😀b");
}

TEST_CASE("printable text cannot drive a terminal") {
  const Examples<> texts{{"café", "café"},
                         {"a\n\r\t", R"(a\n\r\t)"},
                         {"\x1B[2J", R"(\x1b[2J)"},
                         {"\0\x7F\xFF"sv, R"(\x00\x7f\xff)"},
                         {"\xC2\x9B", R"(\xc2\x9b)"},
                         {"\xE2\x80\xAE\xE2\x80\xAC", R"(\xe2\x80\xae\xe2\x80\xac)"}};
  for (const auto& [bytes, text] : texts) CHECK(printable(bytes) == text);
}

TEST_CASE("base64 is padded and takes any byte") {
  const Examples<> vectors{{"", ""},        {"f", "Zg=="},        {"fo", "Zm8="},
                           {"foo", "Zm9v"}, {"foob", "Zm9vYg=="}, {"\xFB\xFF\0"sv, "+/8A"}};
  for (const auto& [bytes, text] : vectors) CHECK(base64(bytes) == text);
}

TEST_CASE("JSON keeps the members' order and replaces stray bytes") {
  const Value::Table members{{"z", "\xFF"}, {"a", Value()}};
  CHECK(to_json(members) == "{\"z\":\"\uFFFD\",\"a\":null}\n");
}

TEST_CASE("TOML members come in file order, with their lines") {
  const Value document = value_of(parse_toml("z = 1\n\na = ['x', 2.5, true]\n", "f"));
  CHECK(to_json(document) == "{\"z\":1,\"a\":[\"x\",2.5,true]}\n");
  CHECK(document.find("a")->line() == 3);
}

TEST_CASE("written TOML reads back, without the members that have no value") {
  const Value::Table members{{"a b", "\"\\\n"}, {"unset", Value()}};
  CHECK(to_json(value_of(parse_toml(to_toml(members), "f"))) == to_json(Value::Table{members[0]}));
}

TEST_CASE("malformed TOML is reported with its file and line") {
  const Examples<> texts{{"a = 1\nb = \n", "f:2: "}, {"a = 1\n\na = 2", "f:3: "},
                         {"a = 'open", "f:1: "},     {"[", "f:1: "},
                         {"caf\u00e9 = 1", "f:1: "}, {"\xFF\xFE", "f:1: the file is UTF-16"}};
  for (const auto& [text, start] : texts) {
    CHECK(error_of(parse_toml(text, "f")).message.substr(0, start.size()) == start);
  }
}

TEST_CASE("a letter after a line's last backslash is no white space to TOML") {
  const Value document = value_of(parse_toml("a = \"\"\"\\\n  \u00e9t\u00e9\"\"\"", "f"));
  CHECK(document.get<std::string>("a") == "\u00e9t\u00e9");
}

TEST_CASE("TOML may nest up to the bound") {
  const auto nested = [](std::size_t depth) {
    return "a = " + repeated("[", depth) + repeated("]", depth);
  };
  CHECK(parse_toml(nested(kDeepestNesting), "f").has_value());
  CHECK_FALSE(parse_toml(nested(kDeepestNesting + 1), "f").has_value());
}

TEST_CASE("deep nesting of any kind is refused before it can exhaust the stack") {
  const std::string dotted = repeated("a.", 100'000) + "a";
  for (const std::string& deep :
       {dotted + " = 1", "[" + dotted + "]", "a = " + repeated("{a=", 999),
        R"(a = {b = '\', )" + dotted + " = 1}"}) {
    CHECK(error_of(parse_toml("\n" + deep, "f")).message == "f:2: nested more than 32 deep");
  }
}

TEST_CASE("dots and brackets in strings and comments are not nesting") {
  const std::string noise = repeated("[.{", 50);
  const Examples<> wrappers{
      {"# ", ""}, {"a = '", "'"}, {R"(a = "\")", "\""}, {"a = '''\n'", "'''"}};
  for (const auto& [before, after] : wrappers) {
    CHECK(parse_toml(formatted("{}{}{}", before, noise, after), "f").has_value());
  }
}

}  // namespace
}  // namespace sandtrap
