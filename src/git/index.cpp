// The layout is that of gitformat-index(5).
#include "git/index.hpp"

#include <algorithm>
#include <utility>

#include "git/bytes.hpp"

namespace sandtrap::git {
namespace {

using IndexEntries = std::vector<IndexEntry>;

constexpr std::uint32_t kAssumeValid = 0x8000;
constexpr std::uint32_t kHasMoreFlags = 0x4000;
constexpr std::uint32_t kStageBits = 0x3000;
constexpr std::uint32_t kPathLengthBits = 0x0FFF;
constexpr std::uint32_t kKnownMoreFlags = 0x6000;

struct IndexFile {
  IndexEntries entries;
  std::optional<std::string_view> link;  ///< The extension of a split index.
};

bool is_all_zero(std::string_view bytes) {
  return bytes.find_first_not_of('\0') == std::string_view::npos;
}

std::optional<IndexEntry> take_index_entry(ByteReader& reader, std::uint32_t version, Hash hash,
                                           std::string_view previous_path) {
  const std::size_t size_before = reader.rest().size();
  IndexEntry entry;
  reader.bytes(24);  // Times, device and inode.
  entry.mode = reader.number(4);
  reader.bytes(12);  // Owner, group and size.
  entry.object = reader.bytes(size_of(hash));
  const std::uint32_t flags = reader.number(2);
  const std::uint32_t more_flags = (flags & kHasMoreFlags) != 0 ? reader.number(2) : 0;
  entry.flags = more_flags << 16U | (flags & (kAssumeValid | kStageBits));
  if (version == 4) {
    const std::uint64_t dropped = take_varint(reader);
    if (dropped > previous_path.size()) return std::nullopt;
    entry.path = previous_path.substr(0, previous_path.size() - dropped);
  }
  entry.path += reader.bytes(reader.rest().find('\0'));
  reader.bytes(version == 4 ? 1 : 8 - (size_before - reader.rest().size()) % 8);
  if (reader.ran_out() || (more_flags & ~kKnownMoreFlags) != 0 ||
      std::min<std::size_t>(entry.path.size(), kPathLengthBits) != (flags & kPathLengthBits)) {
    return std::nullopt;
  }
  return entry;
}

/// A capital marks an extension that a reader may skip.
bool can_be_read_with_extension(std::string_view name) {
  return (name >= "A" && name < "[") || name == "link" || name == "sdir";
}

std::optional<IndexFile> parse_index_file(std::string_view bytes, Hash hash) {
  if (bytes.size() < size_of(hash)) return std::nullopt;
  const std::string_view content = bytes.substr(0, bytes.size() - size_of(hash));
  const std::string_view checksum = bytes.substr(content.size());
  // index.skipHash leaves zeros.
  if (!is_all_zero(checksum) && checksum != digest_of(content, hash)) return std::nullopt;

  ByteReader reader(content);
  if (reader.bytes(4) != "DIRC") return std::nullopt;
  const std::uint32_t version = reader.number(4);
  if (version < 2 || version > 4) return std::nullopt;
  IndexFile file;
  std::size_t decoded = 0;
  for (std::uint32_t left = reader.number(4); left > 0; --left) {
    const auto previous = file.entries.empty() ? std::string_view() : file.entries.back().path;
    auto entry = take_index_entry(reader, version, hash, previous);
    if (!entry) return std::nullopt;
    decoded += sizeof(IndexEntry) + entry->path.size();
    if (decoded > kMostDecodedBytes) return std::nullopt;
    file.entries.push_back(std::move(*entry));
  }
  while (!reader.at_end()) {
    const std::string_view name = reader.bytes(4);
    const std::string_view data = reader.counted(4);
    if (!can_be_read_with_extension(name)) return std::nullopt;
    if (name == "link") file.link = data;
  }
  return reader.ran_out() ? std::nullopt : std::optional(std::move(file));
}

/// The positions of the set bits in an EWAH bitmap. Nothing unless all are below `limit`.
std::optional<std::vector<std::size_t>> take_bitmap(ByteReader& reader, std::size_t limit) {
  reader.bytes(4);  // The number of bits.
  ByteReader words(reader.bytes(std::size_t{reader.number(4)} * 8));
  reader.bytes(4);  // Where the last marker is.
  std::vector<std::size_t> set;
  std::uint64_t position = 0;
  const auto add_word = [&](std::uint64_t word) {
    for (unsigned bit = 0; bit < 64; ++bit, ++position) {
      if ((word >> bit & 1U) != 0) set.push_back(position);
    }
  };
  while (!words.at_end()) {
    const auto marker = words.number<std::uint64_t>(8);
    const std::uint64_t repeats = marker >> 1U & UINT32_MAX;
    const std::uint64_t literals = marker >> 33U;
    if (position + 64 * (repeats + literals) > limit + 64) return std::nullopt;
    for (auto left = repeats; left > 0; --left) add_word((marker & 1U) != 0 ? UINT64_MAX : 0);
    for (auto left = literals; left > 0; --left) add_word(words.number<std::uint64_t>(8));
  }
  if (reader.ran_out() || words.ran_out() || (!set.empty() && set.back() >= limit)) {
    return std::nullopt;
  }
  return set;
}

bool is_staged_before(const IndexEntry& left, const IndexEntry& right) {
  const int order = left.path.compare(right.path);
  return order != 0 ? order < 0 : (left.flags & kStageBits) < (right.flags & kStageBits);
}

/// The first of `own` replace shared entries, whose paths they take. The others are additions.
std::optional<IndexEntries> join_split_index(IndexEntries shared, IndexEntries own,
                                             ByteReader bitmaps) {
  const bool has_bitmaps = !bitmaps.at_end();
  const auto take = [&] {
    return has_bitmaps ? take_bitmap(bitmaps, shared.size()) : std::vector<std::size_t>();
  };
  const auto deleted = take();
  const auto replaced = take();
  if (!deleted || !replaced || !bitmaps.at_end() || replaced->size() > own.size()) {
    return std::nullopt;
  }
  auto next = own.begin();
  for (const std::size_t position : *replaced) {
    if (!next->path.empty()) return std::nullopt;
    next->path = std::move(shared[position].path);
    shared[position] = std::move(*next++);
  }
  for (const std::size_t position : *deleted) shared[position].path.clear();
  std::erase_if(shared, [](const IndexEntry& entry) { return entry.path.empty(); });

  // Of two entries for one path and stage, the first stays.
  own.erase(own.begin(), next);
  std::ranges::move(shared, std::back_inserter(own));
  std::ranges::stable_sort(own, is_staged_before);
  own.erase(std::unique(own.begin(), own.end(), std::not_fn(is_staged_before)), own.end());
  return own;
}

std::optional<IndexEntries> all_entries_of(IndexFile file, Hash hash, const Files& git_directory) {
  if (!file.link) return std::move(file.entries);
  ByteReader link(*file.link);
  const std::string_view name = link.bytes(size_of(hash));
  if (link.ran_out()) return std::nullopt;
  if (is_all_zero(name)) return std::move(file.entries);
  const std::string bytes = git_directory.read("sharedindex." + to_hex(name)).value_or("");
  auto shared = parse_index_file(bytes, hash);
  if (!shared || shared->link || !bytes.ends_with(name)) return std::nullopt;
  return join_split_index(std::move(shared->entries), std::move(file.entries), link);
}

}  // namespace

std::optional<std::vector<IndexEntry>> read_index(std::string_view bytes, Hash hash,
                                                  const Files& git_directory) {
  auto file = parse_index_file(bytes, hash);
  if (!file) return std::nullopt;
  auto entries = all_entries_of(std::move(*file), hash, git_directory);
  if (!entries || (!entries->empty() && entries->front().path.empty()) ||
      std::ranges::adjacent_find(*entries, std::not_fn(is_staged_before)) != entries->end()) {
    return std::nullopt;
  }
  return entries;
}

}  // namespace sandtrap::git
