// One table of a reftable, as git's Documentation/technical/reftable describes it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "git/format.hpp"
#include "git/reflog.hpp"

namespace sandtrap::git {

struct Reftable {
  static constexpr std::size_t kUsualBlockSize = 4096;

  enum RefType : std::uint8_t { deletion, object, peeled_object, symbolic };

  struct Ref {
    std::string value;   ///< As in Refs. Empty for a deletion.
    std::string peeled;  ///< What an annotated tag leads to.
  };

  /// By update index. Nothing stands for a deletion.
  using Entries = std::map<std::uint64_t, std::optional<LogEntry>>;

  std::uint64_t first_update = 0;
  std::uint64_t last_update = 0;
  std::size_t block_size = kUsualBlockSize;  ///< Git can merge no record that is larger.
  std::map<std::string, Ref> refs;
  std::map<std::string, Entries> logs;
};

/// Lays the table in `bytes` over `merged`, and takes the memory for that from `budget`. False if
/// the table is damaged or the budget is spent.
bool read_reftable(std::string_view bytes, Hash hash, Reftable& merged, std::size_t& budget);

/// Fails if a record does not fit in a block.
Result<std::string> write_reftable(const Reftable& table, Hash hash);

std::uint32_t crc_of(std::string_view bytes);

}  // namespace sandtrap::git
