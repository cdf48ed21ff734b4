#include "changes/line_diff.hpp"
#include "layer_fixture.hpp"

namespace sandtrap {
namespace {

#define OPAQUE_OR_SKIP(both, path)                            \
  if (!(both).make_opaque(path)) {                            \
    MESSAGE("skipped: this file system has no user.* names"); \
    return;                                                   \
  }

std::string commit_named(char digit) {
  std::string name(40, digit);
  return name;
}

void add_repository(const LayerFixture& both) {
  both.on_host(".git/HEAD", "ref: refs/heads/main\n");
  both.on_host(".git/objects/11/11");
  both.on_host(".git/refs/heads/main", commit_named('1') + '\n');
}

void pack_refs_on_host(const LayerFixture& both) {
  both.on_host(".git/packed-refs", commit_named('1') + " refs/heads/main\n");
  REQUIRE(::unlink(both.at("host/.git/refs/heads/main").c_str()) == 0);
}

}  // namespace

TEST_CASE("a scan lists what differs, and not what is alike") {
  LayerFixture both;
  for (const char* name : {"alike", "edited", "gone"}) both.on_host(name);
  both.start_command();
  both.inside("alike", "host");
  both.inside("edited");
  both.inside("tree/new");
  both.delete_inside("gone");
  CHECK(both.changes() == Strings{"modified edited", "deleted gone", "added tree/new"});
}

TEST_CASE("a host file conflicts if its bytes changed, and not if only its times did") {
  LayerFixture both;
  for (const char* name : {"edited", "touched"}) both.on_host(name);
  both.start_command();
  for (const char* name : {"edited", "touched"}) both.inside(name);
  both.end_command();
  both.on_host("edited", "HOST");
  both.on_host("touched");
  CHECK(both.changes() == Strings{"modified edited conflict", "modified touched"});
}

TEST_CASE("a file that the sandbox put back as it was is no change after a host edit") {
  LayerFixture both;
  both.on_host("file");
  both.start_command();
  both.inside("file");
  both.end_command();
  both.on_host("file", "edited");
  both.inside("file", "host");
  CHECK(both.changes() == Strings{});
}

TEST_CASE("a deleted directory loses only the files that the sandbox saw") {
  LayerFixture both;
  both.on_host("tree/seen");
  both.start_command();
  both.delete_inside("tree");
  SUBCASE("the other came during the command") {}
  SUBCASE("the other came afterwards") { both.end_command(); }
  both.on_host("tree/other");
  both.on_host("tree/below/other");
  CHECK(both.changes() == Strings{"deleted tree/seen"});
}

TEST_CASE("an opaque directory deletes nothing that the host made meanwhile") {
  LayerFixture both;
  both.start_command();
  OPAQUE_OR_SKIP(both, "out")
  both.inside("out/ours");
  both.on_host("out/theirs");
  CHECK(both.changes() == Strings{"added out/ours"});
}

TEST_CASE("a file cannot replace a directory that holds unseen files") {
  LayerFixture both;
  both.start_command();
  both.inside("name");
  both.end_command();
  both.on_host("name/unseen");
  const Changes changes = value_of(scan(both.layer())).changes;
  REQUIRE(changes.size() == 2);
  CHECK((changes[0].path == "name" && changes[0].is_blocked));
}

TEST_CASE("following the host spells an opaque directory's deletions as whiteouts") {
  LayerFixture both;
  both.on_host("tree/seen");
  both.start_command();
  OPAQUE_OR_SKIP(both, "tree")
  both.end_command();
  both.on_host("tree/later");
  CHECK(value_of(follow_host(both.layer(), {Activity::idle, [] { return Result<>(); }})) ==
        Strings{"tree"});
  CHECK_FALSE(is_opaque(value_of(sys::open_at(AT_FDCWD, both.at("layer/tree").str(), 0)).get()));
  CHECK(value_of(sys::list_directory(AT_FDCWD, both.at("layer/tree").str())) == Strings{"seen"});
  CHECK(both.changes() == Strings{"deleted tree/seen"});
}

TEST_CASE("a deletion that the first release recorded wrongly is forgotten") {
  LayerFixture both;
  both.on_host("tree/seen");
  both.start_command();
  OPAQUE_OR_SKIP(both, "tree")
  both.start_command();
  both.on_host("tree/later");
  both.start_command();
  both.end_command();
  REQUIRE(both.changes() == Strings{"deleted tree/later", "deleted tree/seen"});
  forget_files_never_seen(both.layer());
  CHECK(both.changes() == Strings{"deleted tree/seen"});
}

TEST_CASE("a ref conflicts only if the host moved it, however it is stored") {
  LayerFixture both;
  add_repository(both);
  both.start_command();
  both.inside(".git/refs/heads/main", commit_named('2') + '\n');
  both.end_command();
  pack_refs_on_host(both);
  CHECK(both.changes() == Strings{"added .git/refs/heads/main"});
  both.on_host(".git/refs/heads/main", commit_named('3') + '\n');
  CHECK(both.changes() == Strings{"modified .git/refs/heads/main conflict"});
}

TEST_CASE("packing refs and pruning objects inside is no change") {
  LayerFixture both;
  add_repository(both);
  both.start_command();
  both.inside(".git/packed-refs", commit_named('1') + " refs/heads/main\n");
  both.delete_inside(".git/refs/heads/main");
  both.delete_inside(".git/objects/11");
  both.inside(".git/objects/info/packs");
  CHECK(both.changes() == Strings{});
}

TEST_CASE("a deleted ref goes from packed-refs if the host has packed it since") {
  LayerFixture both;
  add_repository(both);
  both.start_command();
  both.delete_inside(".git/refs/heads/main");
  both.end_command();
  pack_refs_on_host(both);
  const Changes changes = value_of(scan(both.layer())).changes;
  REQUIRE(changes.size() == 1);
  CHECK((changes[0].path == ".git/packed-refs" && !changes[0].conflicts));
  CHECK_FALSE(mentions(changes[0].content.value(), "main"));
}

TEST_CASE("hunks have their lines' numbers and context wherever the change is") {
  std::string before;
  for (int line = 1; line <= 12; ++line) before += formatted("{}\n", line);
  const auto with = [&](std::string_view old_text, std::string_view new_text) {
    std::string after = before;
    return unified_hunks(before, after.replace(after.find(old_text), old_text.size(), new_text));
  };
  CHECK(with("6\n", "six\n") == "@@ -3,7 +3,7 @@\n 3\n 4\n 5\n-6\n+six\n 7\n 8\n 9\n");
  CHECK(with("1\n", "") == "@@ -1,4 +1,3 @@\n-1\n 2\n 3\n 4\n");
  CHECK(with("12\n", "12") ==
        "@@ -9,4 +9,4 @@\n 9\n 10\n 11\n-12\n+12\n\\ No newline at end of file\n");
  CHECK(with("6\n", "6\n").empty());
}

}  // namespace sandtrap
