#include "git/ignore.hpp"
#include "git/wildmatch.hpp"
#include "git_directory.hpp"
#include "support.hpp"

namespace sandtrap::git {
namespace {

TEST_CASE("in git's patterns only a double star between slashes crosses directories") {
  const Examples<> matching{{"a*c", "abbc"},   {"**/c", "c"},         {"a/**/c", "a/b/b/c"},
                            {"a/**", "a/b/c"}, {"[!a-c]?", "dx"},     {"[]a]", "]"},
                            {"\\*", "*"},      {"[[:digit:]-]", "-"}, {"**/a*/b", "a/ax/b"}};
  for (const auto& [pattern, path] : matching) CHECK(wildmatch(pattern, path));
  const Examples<> others{{"a*c", "a/c"},  {"a**c", "a/c"}, {"a?c", "a/c"}, {"a[!b]c", "a/c"},
                          {"a/**", "a"},   {"[a", "[a"},    {"a\\", "a\\"}, {"[![:odd:]]", "a"},
                          {"**\\/a", "a"}, {"A", "a"}};
  for (const auto& [pattern, path] : others) CHECK_FALSE(wildmatch(pattern, path));
  CHECK(wildmatch("A[A-C]", "ab", true));
}

TEST_CASE("a git pattern with many stars comes to an end") {
  CHECK_FALSE(wildmatch(repeated("*a", 50) + "b", repeated("a", 200)));
  CHECK_FALSE(wildmatch(repeated("**/*a/", 50) + "b", repeated("aa/", 200)));
}

TEST_CASE("the nearest and last ignore rule wins, but not inside an ignored directory") {
  const fuzz::GitDirectory tree{{{".gitignore", "#c\n/top\nbuild/\n!keep.o\nspace\\  \r\n"},
                                 {"src/.gitignore", "!*.o\ngen/*.c\n"},
                                 {"build/.gitignore", "!*\n"}}};
  IgnoreRules rules(tree.files(), "*.o\n", false);
  const Examples<> tops{{"a.o", "a.o"},       {"keep.o", ""},       {"src/a.o", ""},
                        {"top/a/b", "top"},   {"src/top", ""},      {"build", ""},
                        {"build/x", "build"}, {"space ", "space "}, {"#c", ""},
                        {"gen/a.c", ""},      {"A.O", ""},          {"src/gen/a.c", "src/gen/a.c"}};
  for (const auto& [path, top] : tops) CHECK(rules.ignored_top(path, false).value_or("") == top);
  CHECK(rules.ignored_top("src/build", true) == "src/build");
  CHECK(IgnoreRules(tree.files(), "*.o\n", true).ignored_top("A.O", false) == "A.O");
}

}  // namespace
}  // namespace sandtrap::git
