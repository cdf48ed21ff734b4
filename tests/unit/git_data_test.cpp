// The fixtures are seeds of the fuzz target. Git made them from one commit of a, d/b, d/c and e/f,
// with the branches main and topic/x and the annotated tag v1.
#include "git/bytes.hpp"
#include "git/host_files.hpp"
#include "git/index.hpp"
#include "git/objects.hpp"
#include "git/refs.hpp"
#include "git_directory.hpp"
#include "harness.hpp"
#include "support.hpp"

namespace sandtrap::git {
namespace {

using fuzz::GitDirectory;

constexpr const char* kFirstCommit = "5221c9c823f340a523f5acdb106a8b3d833881ec";
constexpr const char* kSecondCommit = "44c324aef4e12aa79eeb36aa01d477596e05d87b";
constexpr const char* kTagObject = "675908277afde82316ab64ff83ed8352f18937e6";
constexpr Format kReftable{Hash::sha1, true};

std::string fixture(std::string_view name) {
  return text_of(HostPath(SANDTRAP_FUZZ_SEEDS) / "git" / name);
}

std::vector<IndexEntry> staged_by(std::string_view name, Hash hash = Hash::sha1) {
  return read_index(fixture(name), hash, GitDirectory().files()).value();
}

Strings staged_paths(const std::vector<IndexEntry>& entries) {
  Strings paths;
  for (const IndexEntry& entry : entries) paths.push_back(entry.path);
  return paths;
}

TEST_CASE("every version of git's index gives the same entries") {
  auto entries = staged_by("index-2");
  CHECK(staged_paths(entries) == Strings{"a", "d/b", "d/c", "e/f"});
  CHECK(to_hex(entries.at(0).object) == "78981922613b2afb6025042ff6bd878ac1994e85");
  CHECK(entries.at(0).mode == 0100644);
  CHECK(staged_by("index-4") == entries);
  CHECK(staged_paths(staged_by("index-sha256", Hash::sha256)) == staged_paths(entries));
  CHECK(staged_paths(staged_by("index-sparse")) == Strings{"a", "d/b", "d/c", "e/"});
  entries.at(0).flags = 1U << 30U;  // skip-worktree
  CHECK(staged_by("index-3") == entries);
}

TEST_CASE("a split index replaces, deletes and adds to the shared entries") {
  const std::string both = fixture("index-split");
  const auto [own, shared] = fuzz::sections_of<2>(both);
  GitDirectory directory;
  CHECK_FALSE(read_index(own, Hash::sha1, directory.files()));
  directory.contents["sharedindex.58e072ed6d294ca8c6482c74252ed1d686f3be38"] = shared;
  const auto entries = read_index(own, Hash::sha1, directory.files()).value();
  CHECK(staged_paths(entries) == Strings{"a", "b", "d/b", "e/f"});
  CHECK(to_hex(entries.at(2).object) == "3e757656cf36eca53338e520d134963a44f793f8");
}

TEST_CASE("an index is refused for a wrong checksum or an unknown required extension") {
  const auto is_read = [](std::string_view extension, char checksum) {
    std::string bytes = fixture("index-2");
    bytes.replace(bytes.size() - 20, 20, std::string(extension) + std::string(20, checksum));
    return read_index(bytes, Hash::sha1, GitDirectory().files()).has_value();
  };
  CHECK(is_read("NEWS" + big_endian(0, 4), 0));
  CHECK_FALSE(is_read("news" + big_endian(0, 4), 0));
  CHECK_FALSE(is_read("NEWS" + big_endian(1, 4), 0));
  CHECK_FALSE(is_read("", 1));
}

TEST_CASE("an object counts as packed only if both the pack and its index are there") {
  const Strings names = names_in_pack_index(fixture("pack-index-2"), Hash::sha1).value();
  CHECK(names.size() == 9);
  CHECK(names_in_pack_index(fixture("pack-index-1"), Hash::sha1).value() == names);
  CHECK_FALSE(names_in_pack_index(fixture("pack-index-2").substr(0, 1300), Hash::sha1));
  GitDirectory directory{{{"objects/pack/p.idx", fixture("pack-index-2")}}};
  CHECK_FALSE(PackedObjects::of(directory.files(), Hash::sha1).contains(kFirstCommit));
  directory.contents["objects/pack/p.pack"] = "";
  CHECK(PackedObjects::of(directory.files(), Hash::sha1).contains(kFirstCommit));
  CHECK_FALSE(PackedObjects::of(directory.files(), Hash::sha1).contains(kSecondCommit));
}

GitDirectory directory_with_refs(Format format) {
  if (!format.has_reftable) {
    return {{{"packed-refs", fixture("packed-refs")}, {"HEAD", "ref: refs/heads/main\n"}}};
  }
  return {{{"reftable/tables.list", "t.ref\n"},
           {"reftable/t.ref",
            fixture(format.hash == Hash::sha1 ? "reftable-sha1" : "reftable-sha256")}}};
}

RefStore store_in(const GitDirectory& directory, Format format) {
  return value_of(RefStore::open(directory.files(), format));
}

std::string log_line(std::string_view message) {
  return formatted("{} {} Ada <ada@example.org> 1700000000 -0830\t{}", kFirstCommit, kSecondCommit,
                   message);
}

TEST_CASE("a repository's format comes from its extensions") {
  CHECK(Format::of("[core]\nbare\n") == Format());
  CHECK(Format::of("[extensions]\nobjectFormat=sha256\nrefStorage=reftable") ==
        Format{Hash::sha256, true});
}

TEST_CASE("a loose ref hides a packed ref, and a lock is no ref") {
  GitDirectory directory = directory_with_refs({});
  directory.contents["refs/heads/main"] = formatted("{}\n", kSecondCommit);
  directory.contents["refs/heads/new.lock"] = formatted("{}\n", kSecondCommit);
  CHECK(store_in(directory, {}).all() == Refs{{"HEAD", "ref: refs/heads/main"},
                                              {"refs/heads/main", kSecondCommit},
                                              {"refs/heads/topic/x", kFirstCommit},
                                              {"refs/tags/v1", kTagObject}});
}

TEST_CASE("packed-refs is rewritten only to lose a ref, with its peeled line") {
  const RefStore store = store_in(directory_with_refs({}), {});
  const std::string text = fixture("packed-refs");
  CHECK(value_of(store.updates_for({{"refs/tags/v1", ""}}, {})) ==
        FileUpdates{{"packed-refs", text.substr(0, text.find(kTagObject))}});
  CHECK(value_of(store.updates_for({{"refs/heads/main", kSecondCommit}}, {})) ==
        FileUpdates{{"refs/heads/main", formatted("{}\n", kSecondCommit)}});
}

TEST_CASE("a reftable of several padded blocks gives its refs and logs") {
  const RefStore store = store_in(directory_with_refs(kReftable), kReftable);
  CHECK(store.all().size() == 27);
  CHECK(store.value("HEAD") == "ref: refs/heads/main");
  CHECK(store.value("refs/heads/b1").empty());
  CHECK(store.peeled() == PeeledTags{{kTagObject, kFirstCommit}});
  CHECK(store.packed_logs().size() == 26);
  CHECK(store.log("HEAD").size() == 2);
  CHECK(store.log("HEAD").back() == log_line("commit: two"));
  CHECK(value_after(store.log("HEAD").back()) == store.value("refs/heads/main"));
  const Format wide{Hash::sha256, true};
  CHECK(store_in(directory_with_refs(wide), wide).value("refs/heads/main") ==
        "7afdce3aa7d1891dfa233fdbf4a50f9ee6993863f855bdef6f2056e5bd8cc26a");
}

TEST_CASE("a damaged store of refs is an error that names the file") {
  const auto complaint = [](const std::string& path, const std::string& content, Format format) {
    GitDirectory directory = directory_with_refs(format);
    directory.contents[path] = content;
    return error_of(RefStore::open(directory.files(), format)).message;
  };
  CHECK(complaint("packed-refs", "x\n", {}) == "git's packed-refs is damaged");
  CHECK(complaint("reftable/tables.list", "u\n", kReftable) == "git's reftable/u is missing");
  CHECK(mentions(complaint("reftable/tables.list", "../x\n", kReftable), "list is damaged"));
  for (const std::string& bytes : {fixture("reftable-sha256"), fixture("reftable-sha1") + "x"}) {
    CHECK(complaint("reftable/t.ref", bytes, kReftable) == "git's reftable/t.ref is damaged");
  }
}

TEST_CASE("either store of refs reads back its updates, and then needs no more") {
  for (const Format format : {Format(), kReftable}) {
    GitDirectory directory = directory_with_refs(format);
    Refs refs{{"refs/heads/topic/x", ""}, {"refs/heads/topic", kSecondCommit}};
    for (int i = 0; i < 200; ++i) refs[formatted("refs/many/{}", i)] = kFirstCommit;
    for (const Log& log : {Log(200, log_line("a")), Log{log_line("a"), log_line("b")},
                           Log{log_line("c"), log_line("b")}, Log()}) {
      directory.write(value_of(store_in(directory, format).updates_for(refs, {{"HEAD", log}})));
      const RefStore store = store_in(directory, format);
      CHECK(store.log("HEAD") == log);
      CHECK(store.log("refs/heads/topic/x").empty());
      for (const auto& ref : refs) CHECK(store.value(ref.first) == ref.second);
      CHECK(value_of(store.updates_for(refs, {{"HEAD", log}})).empty());
    }
  }
}

TEST_CASE("a new table records what an annotated tag leads to") {
  GitDirectory directory;
  const PeeledTags peeled{{kTagObject, kFirstCommit}};
  directory.write(value_of(
      store_in(directory, kReftable).updates_for({{"refs/tags/v1", kTagObject}}, {}, peeled)));
  CHECK(store_in(directory, kReftable).peeled() == peeled);
}

TEST_CASE("no ref is written that git would refuse") {
  for (const Format format : {Format(), kReftable}) {
    const RefStore store = store_in(directory_with_refs(format), format);
    for (const char* name :
         {"", "refs/../config", "/refs/a", "refs/a.lock", "refs/a\nb", "refs/"}) {
      CHECK(mentions(error_of(store.updates_for({{name, ""}}, {})).message, "that name"));
      CHECK(mentions(error_of(store.updates_for({}, {{name, {}}})).message, "that name"));
    }
    CHECK_FALSE(store.updates_for({{"HEAD", "ref: elsewhere"}}, {}));
    CHECK_FALSE(store.updates_for({{"refs/a", "abc"}}, {}));
    CHECK_FALSE(store.updates_for({}, {{"HEAD", {"a\nb"}}}));
    CHECK(store.in_the_way_of("refs/heads/topic") == Strings{"refs/heads/topic/x"});
    CHECK(store.in_the_way_of("refs/heads/main/x") == Strings{"refs/heads/main"});
    CHECK_FALSE(store.updates_for({{"refs/heads/topic", kFirstCommit}}, {}));
    CHECK_FALSE(store.updates_for({{"refs/a", kFirstCommit}, {"refs/a/b", kFirstCommit}}, {}));
  }
  CHECK_FALSE(store_in({}, {}).updates_for({{"hooks/pre-commit", kFirstCommit}}, {}));
  CHECK_FALSE(store_in({}, kReftable).updates_for({{repeated("a", 5000), kFirstCommit}}, {}));
}

}  // namespace
}  // namespace sandtrap::git
