#include "git/config.hpp"
#include "git/harmless.hpp"
#include "support.hpp"

namespace sandtrap::git {
namespace {

using namespace std::string_view_literals;

Strings settings_of(std::string_view text) {
  Strings lines;
  for (const auto& [section, subsection, key, value] : parse_config(text)) {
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
                          {R"(a\"\\\n\t\b)", "a\"\\\n\t\b"},
                          {"a\\\nb", "ab"},
                          {"a\\\r\nb\r\n", "ab"},
                          {"a\0b"sv, "a"},
                          {"", ""}};
  for (const auto& [written, value] : values) {
    CHECK(settings_of(formatted("[s]\nk ={}", written)) == Strings{formatted("s..k={}", value)});
  }
}

TEST_CASE("unusual git settings get the names that git gives them") {
  const Examples<> files{{"\xEF\xBB\xBF# a = b\n; c\n[s]\nk", "s..k=true"},
                         {"[A.B]k=v", "a.b.k=v"},
                         {R"([a.B "C\d"]k=v)", "a.b.Cd.k=v"},
                         {R"([core ""]k=v)", "core...k=v"},
                         {"[core \"pager\0\"]k=v"sv, "core..pager=v"}};
  for (const auto& [text, setting] : files) {
    CHECK(settings_of(text) == Strings{std::string(setting)});
    CHECK(is_valid_config(text));
  }
}

TEST_CASE("git settings end at a syntax error") {
  for (const char* fault : {"[open", "]", "[]", "[a b]", "1k=v", "k #", "k=\"v", "k=\\q"}) {
    const std::string text = formatted("[s]\nk = v\n{}\nlater = v\n", fault);
    CHECK(settings_of(text) == Strings{"s..k=v"});
    CHECK_FALSE(is_valid_config(text));
  }
}

TEST_CASE("a quoted git value reads back whole and cannot add a setting") {
  for (const char* value : {"", " a ", "a # b", "\\", "\"\n[core]\npager = x"}) {
    CHECK(settings_of("[s]\nk = " + quote_value(value)) == Strings{formatted("s..k={}", value)});
  }
}

bool is_harmless_assignment(std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  return is_harmless(Setting::named(assignment.substr(0, equals), assignment.substr(equals + 1)));
}

TEST_CASE("the settings that ordinary git commands write are harmless") {
  for (const std::string_view assignment : words_of(R"(
      core.bare=true core.sparseCheckoutCone=true extensions.refStorage=reftable
      extensions.worktreeConfig=true remote.o.fetch=+refs/*:refs/* remote.o.promisor=true
      remote.o.tagOpt=--no-tags branch.a/b.remote=. branch.a.merge=refs/heads/a submodule.active=.
      submodule.s.update=rebase user.name=Ada color.diff.new=green commit.gpgSign=false
      remote.o.url=https://u:p$@h/a remote.o.url=git@my-host:a/b.git remote.o.url=../a:b
      remote.o.url=ssh://u@[::1]:22/a submodule.s.url=file:///a)")) {
    CAPTURE(assignment);
    CHECK(is_harmless_assignment(assignment));
  }
}

TEST_CASE("a git setting that names or enables a program is not harmless") {
  for (const std::string_view assignment : words_of(R"(
      core.hooksPath=h core.fsmonitor=x core.pager=x core.sshCommand=x core.worktree=/ core..bare=1
      include.path=x includeIf.onbranch:a.path=x alias.s=status filter.a.clean=x diff.a.textconv=x
      url.a.insteadOf=b protocol.allow=always submodule.s.update=!x remote.o.uploadpack=x
      remote.o.vcs=x commit.gpgSign=true pull.twohead=x branch.a.mergeOptions=-sx hook.a.command=x
      extensions.refStorage=files:///x unknown.key=1 remote.-o.prune=1 remote.ext::x.promisor=1
      remote.o.url=ext::x remote.o.pushurl=odd://h remote.o.url=-x remote.o.url=ssh://-x/a
      remote.o.url=ssh://%2dx/a remote.o.url=u@-x:a remote.o.url=h:-a remote.o.url=$(x):a
      remote.o.url=https://h/%0a branch.a.remote=ext::x submodule.s.url=fd::3)")) {
    CAPTURE(assignment);
    CHECK_FALSE(is_harmless_assignment(assignment));
  }
}

TEST_CASE("a harmless edit keeps the other git settings in order, and adds only plain lines") {
  const auto is_fine = [](std::string_view after) {
    return is_harmless_edit("# mine\n[core]\n pager=a\n\tpager = b\n", after,
                            [](std::string_view path) { return path == "../sub"; });
  };
  const Examples<bool> additions{{"", true},
                                 {"[branch \"a\\\"b\"]\n\tremote = origin\n", true},
                                 {"[User]\n\tName = \"A # B\"\n\temail = \n", true},
                                 {"\tworktree = ../sub\n", true},
                                 {"\tworktree = /\n", false},
                                 {"\tpager = b\n", false},
                                 {"# mine\n", false},
                                 {"\tbare = true # comment\n", false},
                                 {"\tbare = true\r\n", false},
                                 {"\tbare = tr\\\nue\n", false},
                                 {"[user] name = A\n", false},
                                 {"[branch.a]\n", false},
                                 {"[\n", false}};
  for (const auto& addition : additions) {
    CAPTURE(addition.first);
    CHECK(is_fine(formatted("# mine\n[core]\n pager=a\n\tpager = b\n{}", addition.first)) ==
          addition.second);
  }
  CHECK_FALSE(is_fine("[core]\n\tpager = b\n pager=a\n"));
  CHECK_FALSE(is_fine("[core]\n pager=a\n"));
}

}  // namespace
}  // namespace sandtrap::git
