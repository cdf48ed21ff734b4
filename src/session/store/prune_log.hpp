// The record of the kept runs that pruning has removed, so that none goes in silence.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "session/store/registry.hpp"

namespace sandtrap {

/// The bound that a kept run had passed.
enum class PruneReason : std::uint8_t { age, count, size };

constexpr auto names_of(PruneReason /*any*/) {
  return std::to_array<std::string_view>({"age", "count", "size"});
}

struct PrunedRun {
  std::string name;
  HostPath workspace;
  HostPath directory;  ///< Where its command was started.
  Timestamp pruned = 0;
  PruneReason reason = PruneReason::age;
};

class PruneLog {
 public:
  static constexpr std::size_t kMostOfOneWorkspace = 50;
  static constexpr std::size_t kMostInAll = 1000;

  explicit PruneLog(const Registry& registry) : directory_(registry.path().parent()) {}

  /// The newest first.
  [[nodiscard]] Result<std::vector<PrunedRun>> read() const;
  Result<> append(const PrunedRun& run) const;

  /// Drops the records that `is_unwanted` picks, and the oldest beyond the bounds.
  Result<> trim(const std::function<bool(const PrunedRun&)>& is_unwanted = nullptr) const;

 private:
  [[nodiscard]] Result<bool> has_file() const;

  HostPath directory_;
};

}  // namespace sandtrap
