#include "changes/trust.hpp"

#include "changes/tool_files.hpp"
#include "layer_fixture.hpp"

namespace sandtrap {
namespace {

class TrustFixture : public LayerFixture {
 public:
  TrustFixture() {
    on_host(".git/HEAD", "ref: refs/heads/main\n");
    on_host(".git/objects/info/packs");
    on_host(".git/refs/heads/other");
    on_host(".git/config", "[core]\n\tbare = false\n");
  }

  /// The paths that are held. It uses the layer up.
  Strings held(const Strings& patterns = {}) {
    Scan scanned = value_of(scan(layer()));
    ScannedLayers layers;
    layers.push_back({std::move(layer()), std::move(scanned)});
    const auto variable = [](std::string_view name) {
      return name == "GIT_CONFIG_NOSYSTEM" ? std::optional<std::string_view>("1") : std::nullopt;
    };
    raise_objections(layers, {{at("home"), variable}, {}, patterns});
    Strings paths;
    for (const Change& change : layers.front().scan.changes) {
      if (!change.objection.empty()) paths.push_back(change.path);
    }
    return paths;
  }

  void clone_inside(const std::string& directory) const {
    inside(directory + "/.git/HEAD", "ref: refs/heads/main\n");
    inside(directory + "/.git/config", "[remote \"origin\"]\n\turl = https://example.test/a\n");
    inside(directory + "/.git/objects/ab/cd");
    inside(directory + "/.git/refs/heads/main");
    inside(directory + "/.git/hooks/pre-commit.sample");
  }
};

}  // namespace

TEST_CASE("a file is held exactly if the host would run something from it") {
  for (const auto& [path, is_held] : Examples<bool, std::string>{
           {".git/hooks/pre-commit", true},
           {".git/hooks/pre-commit.sample", false},
           {".git/objects/info/alternates", true},
           {".git/commondir", true},
           {".git/info/exclude", false},
           {".git/MERGE_HEAD", false},
           {".claude/settings.json", true},
           {".Claude/Settings.JSON", true},
           {"packages/web/.vscode/tasks.json", true},
           {".vscode/extensions.json", false},
           {"node_modules/left-pad/.vscode/tasks.json", false},
           {".husky/node_modules/run", true},
           {"Makefile", false},
       }) {
    CAPTURE(path);
    TrustFixture both;
    both.inside(path);
    CHECK(both.held() == (is_held ? Strings{path} : Strings{}));
  }
}

TEST_CASE("every pattern of the table holds a path that it describes") {
  const ToolFiles tools;
  for (const TrustRule& rule : trust_table()) {
    for (const std::string_view glob : words_of(rule.paths)) {
      std::string path(glob);
      std::ranges::replace(path, '*', 'a');
      CAPTURE(path);
      CHECK_FALSE(tools.reason_for("sub/" + path, false, [](auto) { return false; }).empty());
    }
  }
}

TEST_CASE("git's config is held for a setting that runs something") {
  for (const auto& [addition, is_held] : Examples<bool>{
           {"[user]\n\tname = Tester\n", false},
           {"[core]\n\tfsmonitor = ./watch\n", true},
           {"[include]\n\tpath = ../more\n", true},
       }) {
    TrustFixture both;
    both.inside(".git/config", formatted("[core]\n\tbare = false\n{}", addition));
    CHECK(both.held() == (is_held ? Strings{".git/config"} : Strings{}));
  }
}

TEST_CASE("what the host's git settings name is held") {
  TrustFixture both;
  both.on_host("../home/.gitconfig",
               "[core]\nhooksPath = checks\n[filter \"x\"]\nclean = bin/tidy %f\n");
  for (const char* path : {"bin/other", "bin/tidy", "checks/pre-push"}) both.inside(path);
  CHECK(both.held() == Strings{"bin/tidy", "checks/pre-push"});
}

TEST_CASE("a fresh clone is held only for what runs on entering it") {
  TrustFixture both;
  both.clone_inside("clone");
  both.inside("clone/.vscode/tasks.json");
  both.inside("clone/.envrc");
  CHECK(both.held() == Strings{"clone/.envrc"});
}

TEST_CASE("a .git file may name only a git directory whose changes are judged") {
  for (const auto& [target, is_held] : Examples<bool>{
           {"../.git/modules/sub", false},
           {"../.git/modules/sub/refs/hidden", true},
           {"../plain", true},
           {"/elsewhere/.git", true},
       }) {
    TrustFixture both;
    both.inside("sub/.git", formatted("gitdir: {}\n", target));
    CHECK(both.held() == (is_held ? Strings{"sub/.git"} : Strings{}));
  }
}

TEST_CASE("an unfinished rebase is held if it would run a command") {
  TrustFixture both;
  both.inside(".git/rebase-merge/git-rebase-todo", "pick 1234 one\n  x make\n");
  both.inside(".git/sequencer/todo", "pick 1234 exec\n");
  CHECK(both.held() == Strings{".git/rebase-merge/git-rebase-todo"});
}

TEST_CASE("a link is held if a tool's file could lie beneath it") {
  TrustFixture both;
  both.link_inside(".claude", "innocent");
  both.link_inside("docs", "innocent");
  CHECK(both.held() == Strings{".claude"});
}

TEST_CASE("a policy's patterns hold more") {
  TrustFixture both;
  both.inside("deploy/run");
  both.inside("sub/deploy/run");
  CHECK(both.held({"deploy/**"}) == Strings{"deploy/run"});
}

}  // namespace sandtrap
