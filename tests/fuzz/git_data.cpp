// Git's data: the index, packs, refs and ignore rules.
#include "git/bytes.hpp"
#include "git/ignore.hpp"
#include "git/index.hpp"
#include "git/objects.hpp"
#include "git/refs.hpp"
#include "git/wildmatch.hpp"
#include "git_directory.hpp"
#include "harness.hpp"
#include "targets.hpp"

namespace sandtrap::fuzz {
namespace {

void try_staged_entries(std::string_view bytes, git::Hash hash) {
  const auto sections = sections_of<2>(bytes);
  const git::Files shared{[&](const std::string& path) {
                            insist(path.starts_with("sharedindex.") && !has_part(path, "/"));
                            return std::string(sections[1]);
                          },
                          nullptr};
  // With zeros for a checksum, a changed byte still reaches the parser.
  std::string index(sections[0].substr(0, sections[0].size() - size_of(hash)));
  index.append(size_of(hash), '\0');
  const auto entries = git::read_index(index, hash, shared);
  const auto checked = git::read_index(sections[0], hash, shared);
  insist(!checked || checked == entries);
  if (!entries || entries->empty()) return;
  insist(std::ranges::is_sorted(*entries, {}, &git::IndexEntry::path));
  for (const git::IndexEntry& entry : *entries) {
    insist(!entry.path.empty() && !has_part(entry.path, kNul));
    insist(entry.object.size() == size_of(hash));
  }
  if (index.substr(8, 4) == std::string(4, '\0')) return;
  index.at(12) = static_cast<char>(~index.at(12));  // The first entry's cached time.
  insist(git::read_index(index, hash, shared) == entries);
}

void try_pack_index(std::string_view bytes, git::Hash hash) {
  const Strings names = git::names_in_pack_index(bytes, hash).value_or(Strings());
  const GitDirectory directory{
      {{"objects/pack/p.idx", std::string(bytes)}, {"objects/pack/p.pack", ""}}};
  const auto objects = git::PackedObjects::of(directory.files(), hash);
  for (std::string name : names) {
    insist(objects.contains(name));
    name.back() = '0';
    insist(objects.contains(name) == std::ranges::binary_search(names, name));
  }
}

/// An update changes nothing else, and writes only where refs are kept.
void try_ref_update(GitDirectory directory, git::Format format, const git::Refs& refs,
                    const std::map<std::string, git::Log>& logs) {
  const auto before = git::RefStore::open(directory.files(), format);
  const auto updates = before ? before->updates_for(refs, logs) : Failure(before.error());
  if (!updates) return;
  for (const auto& [path, content] : *updates) {
    insist((HostPath("/") / path).str() == '/' + path && !has_part(path, kNul));
    insist(path.starts_with("refs/") || path.starts_with("logs/") || path == "packed-refs" ||
           path.starts_with("reftable/") || !has_any_of(path, "/.abcdefghijklmnopqrstuvwxyz"));
  }
  directory.write(*updates);
  const auto after = must(git::RefStore::open(directory.files(), format));
  for (const auto& [name, value] : refs) insist(after.value(name) == value);
  for (const auto& [name, value] : before->packed()) {
    insist(refs.contains(name) || after.value(name) == before->value(name));
    insist(refs.contains(name) || logs.contains(name) || after.log(name) == before->log(name));
  }
  insist(must(after.updates_for(refs, logs)).empty());
}

void try_ref_store(std::string_view bytes, git::Format format) {
  const auto [name, value, entry] = sections_of<3>(bytes);
  try_ref_update({}, format, {{std::string(name), std::string(value)}},
                 {{std::string(name), {std::string(entry)}}});

  const std::string content(bytes);
  const GitDirectory directory{{{"packed-refs", content},
                                {"refs/loose", content},
                                {"reftable/tables.list", "t"},
                                {"reftable/t", content}}};
  const auto store = git::RefStore::open(directory.files(), format);
  if (!store) return;
  std::map<std::string, git::Log> shortened;
  for (const std::string& logged : store->packed_logs()) {
    const git::Log log = store->log(logged);
    for (const std::string& line : log)
      insist(git::LogEntry::parse(line, format.hash)->line() == line);
    shortened[logged].assign(log.begin() + 1, log.end());
  }
  try_ref_update(directory, format, {}, shortened);
  try_ref_update({}, format, store->all(), shortened);
  if (!store->packed().empty()) {
    try_ref_update(directory, format, {{store->packed().rbegin()->first, ""}}, {});
  }
}

void try_ignore_rules(std::string_view text, std::string_view path) {
  std::string literal;
  for (const char letter : path) literal += {'\\', letter};
  insist(git::wildmatch(literal, path) && git::wildmatch("**", path));
  insist(git::wildmatch("*", path) != has_part(path, "/"));
  if (git::wildmatch(text, path))
    insist(git::wildmatch(formatted("**/{}", text), formatted("a/{}", path)));

  const GitDirectory tree{{{".gitignore", std::string(text)}}};
  git::IgnoreRules rules(tree.files(), "", false);
  const auto top = rules.ignored_top(path, true);
  if (!top) return;
  insist(formatted("{}/", path).starts_with(*top + '/'));
  insist(rules.ignored_top(formatted("{}/beneath", path), false) == top);
}

}  // namespace

void try_git_data(std::string_view bytes) {
  for (const git::Hash hash : {git::Hash::sha1, git::Hash::sha256}) {
    try_staged_entries(bytes, hash);
    try_pack_index(bytes, hash);
    try_ref_store(bytes, {hash, false});
    try_ref_store(bytes, {hash, true});
  }
  const auto [text, path] = sections_of<2>(bytes);
  try_ignore_rules(text, path.substr(0, 256));
}

}  // namespace sandtrap::fuzz
