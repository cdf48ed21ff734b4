#include "host/git_config.hpp"
#include "support.hpp"

namespace sandtrap {
namespace {

Strings settings_of(std::string_view text) {
  Strings lines;
  for (const auto& [section, subsection, key, value] : parse_git_config(text)) {
    lines.push_back(formatted("{}.{}.{}={}", section, subsection, key, value));
  }
  return lines;
}

TEST_CASE("git settings come in file order, and only names ignore case") {
  CHECK(settings_of("[User]\n\tName = Ada\n[remote \"Up]\"] url=u\n[user]\nname = Bo") ==
        Strings{"user..name=Ada", "remote.Up].url=u", "user..name=Bo"});
}

TEST_CASE("git values lose their comments, quotes and escapes") {
  const Examples<> values{{"  Ada  L  ", "Ada  L"},
                          {"a # b", "a"},
                          {"a;b", "a"},
                          {R"(" a # b ")", " a # b "},
                          {R"(a\"\\\n\t)", "a\"\\\n\t"},
                          {"a\\\nb", "ab"},
                          {"a\\\r\nb\r\n", "ab"},
                          {"", ""}};
  for (const auto& [written, value] : values) {
    CHECK(settings_of(formatted("[s]\nk ={}", written)) == Strings{formatted("s..k={}", value)});
  }
}

TEST_CASE("what is no git setting is passed over") {
  for (const char* noise : {"\xEF\xBB\xBF", "# a = b\n", "; a = b\n", "bare\n", "[open\n", "]\n"}) {
    CHECK(settings_of(formatted("{}[s]\nk = v\n[", noise)) == Strings{"s..k=v"});
  }
}

TEST_CASE("a quoted git value reads back whole and cannot add a setting") {
  for (const char* value : {"", " a ", "a # b", "\\", "\"\n[core]\npager = x"}) {
    CHECK(settings_of("[s]\nk = " + quote_git_value(value)) ==
          Strings{formatted("s..k={}", value)});
  }
}

}  // namespace
}  // namespace sandtrap
