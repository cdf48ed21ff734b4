#include <zlib.h>

#include <algorithm>

#include "git/bytes.hpp"
#include "git/ref_name.hpp"
#include "git/reftable.hpp"

namespace sandtrap::git {
namespace {

/// Every record is wanted, so it walks the blocks in order and needs none of the indexes.
class TableReader {
 public:
  TableReader(Hash hash, Reftable& merged, std::size_t& budget)
      : hash_(hash), merged_(merged), budget_(budget) {}

  bool read(std::string_view bytes) {
    constexpr std::size_t kPositionsAndCrc = 44;
    ByteReader reader(bytes);
    if (!spend(bytes.size()) || !take_header(reader)) return false;
    const std::string_view header = bytes.substr(0, bytes.size() - reader.rest().size());
    const std::size_t footer_size = header.size() + kPositionsAndCrc;
    if (reader.rest().size() < footer_size) return false;
    const std::string_view footer = bytes.substr(bytes.size() - footer_size);
    if (!footer.starts_with(header) ||
        !footer.ends_with(big_endian(crc_of(footer.substr(0, footer_size - 4)), 4))) {
      return false;
    }
    ByteReader blocks(reader.bytes(reader.rest().size() - footer_size));
    // The first block's length includes the file's header.
    for (std::size_t counted = header.size(); !blocks.at_end(); counted = 0) {
      if (!take_block(blocks, counted + 4)) return false;
      blocks.bytes(std::min(blocks.rest().size(), blocks.rest().find_first_not_of('\0')));
    }
    return true;
  }

 private:
  bool spend(std::size_t bytes) {
    if (bytes > budget_) return false;
    budget_ -= bytes;
    return true;
  }

  bool take_header(ByteReader& reader) {
    if (reader.bytes(4) != "REFT") return false;
    const std::uint32_t version = reader.number(1);
    merged_.block_size = std::max<std::size_t>(merged_.block_size, reader.number(3));
    reader.bytes(8);  // The first update index.
    merged_.last_update = std::max(merged_.last_update, reader.number<std::uint64_t>(8));
    const std::string_view hash = version == 2 ? reader.bytes(4) : "sha1";
    return (version == 1 || version == 2) && hash == (hash_ == Hash::sha1 ? "sha1" : "s256");
  }

  bool take_block(ByteReader& blocks, std::size_t header_size) {
    const std::string_view type = blocks.bytes(1);
    const std::size_t length = blocks.number(3);
    if (length < header_size + 2) return false;
    const std::size_t size = length - header_size;
    if (type != "g") {
      const std::string_view content = blocks.bytes(size);
      if (blocks.ran_out()) return false;
      return type == "r" ? read_records(content, false) : type == "i" || type == "o";
    }
    if (!spend(size)) return false;
    std::string content(size, '\0');
    uLongf made = size;
    uLong used = blocks.rest().size();
    const int status = ::uncompress2(reinterpret_cast<Bytef*>(content.data()), &made,
                                     reinterpret_cast<const Bytef*>(blocks.rest().data()), &used);
    blocks.bytes(used);
    return status == Z_OK && made == size && read_records(content, true);
  }

  bool read_records(std::string_view content, bool is_log) {
    constexpr std::size_t kMemoryPerRecord = 256;
    const std::size_t restarts = ByteReader(content.substr(content.size() - 2)).number(2);
    if (3 * restarts + 2 > content.size()) return false;
    ByteReader records(content.substr(0, content.size() - 3 * restarts - 2));
    std::string key;
    while (!records.at_end()) {
      const std::uint64_t shared = take_varint(records);
      const std::uint64_t length_and_type = take_varint(records);
      if (shared > key.size()) return false;
      key.resize(shared);
      key += records.bytes(length_and_type >> 3U);
      const std::uint64_t type = length_and_type & 7U;
      if (!spend(key.size() + kMemoryPerRecord) ||
          !(is_log ? take_log(records, key, type) : take_ref(records, key, type))) {
        return false;
      }
    }
    return !records.ran_out();
  }

  std::string take_object(ByteReader& records) const {
    return to_hex(records.bytes(size_of(hash_)));
  }

  static std::string take_text(ByteReader& records) {
    return std::string(records.bytes(take_varint(records)));
  }

  bool take_ref(ByteReader& records, const std::string& name, std::uint64_t type) {
    take_varint(records);  // The update index: the order of the tables already settles who wins.
    Reftable::Ref ref;
    if (type == Reftable::object || type == Reftable::peeled_object) {
      ref.value = take_object(records);
    }
    if (type == Reftable::peeled_object) ref.peeled = take_object(records);
    if (type == Reftable::symbolic) ref.value = std::string(kSymbolicPrefix) + take_text(records);
    merged_.refs[name] = std::move(ref);
    return type <= Reftable::symbolic;
  }

  bool take_log(ByteReader& records, std::string_view key, std::uint64_t type) {
    if (key.size() < 9 || key[key.size() - 9] != '\0' || type > 1) return false;
    ByteReader reversed(key.substr(key.size() - 8));
    const std::uint64_t update = ~reversed.number<std::uint64_t>(8);
    merged_.last_update = std::max(merged_.last_update, update);
    auto& entry = merged_.logs[std::string(key.substr(0, key.size() - 9))][update];
    entry.reset();
    if (type == 0) return true;
    // A braced list is evaluated from left to right.
    entry = LogEntry{take_object(records), take_object(records),
                     take_text(records),   take_text(records),
                     take_varint(records), static_cast<std::int16_t>(records.number(2)),
                     take_text(records)};
    if (entry->message.ends_with('\n')) entry->message.pop_back();
    return true;
  }

  Hash hash_;
  Reftable& merged_;
  std::size_t& budget_;
};

}  // namespace

bool read_reftable(std::string_view bytes, Hash hash, Reftable& merged, std::size_t& budget) {
  return TableReader(hash, merged, budget).read(bytes);
}

std::uint32_t crc_of(std::string_view bytes) {
  return static_cast<std::uint32_t>(
      ::crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

}  // namespace sandtrap::git
