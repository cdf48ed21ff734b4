#pragma once

#include <map>

#include "session/store/database.hpp"
#include "supervise/outcome.hpp"
#include "tools/server.hpp"

namespace sandtrap {

/// What becomes of the record of each tool call: a line of history, and news for the caller.
class ToolLog {
 public:
  /// `session` is null for a run that has no history.
  explicit ToolLog(const Session* session) : session_(session) {}

  void add(const ToolRecord& record) {
    constexpr std::size_t kLongestName = 64;
    if (!record.is_declared)
      denials_.add({Denial::Kind::tool, record.name.substr(0, kLongestName),
                    "declare it in a profile's [[tools]]"});
    if (!record.reply.for_the_caller.empty()) {
      warnings_[record.name] =
          formatted("{}: {}: {}", record.name, record.reply.message, record.reply.for_the_caller);
    }
    if (auto written = write_history(record); !written)
      warnings_[""] = "a tool call is missing from the history: " + written.error().message;
  }

  void conclude(Outcome& outcome) const {
    outcome.denied.insert(outcome.denied.end(), denials_.list().begin(), denials_.list().end());
    for (const auto& [tool, warning] : warnings_) outcome.warnings.push_back(warning);
  }

 private:
  Result<> write_history(const ToolRecord& record) {
    if (session_ == nullptr) return {};
    if (!database_) database_ = TRY(Database::open(*session_, sys::Durability::lazy));
    const auto& fault = record.reply.fault;
    const Timestamp now = timestamp_now();
    HistoryEntry entry{"tool",
                       {record.name, record.input},
                       now - record.took / std::chrono::milliseconds(1),
                       now,
                       fault ? 1 : 0};
    if (fault) entry.words.emplace_back(name_of(*fault));
    TRY(database_->put(std::nullopt, entry));
    return {};
  }

  const Session* session_;
  std::optional<Database> database_;
  Denials denials_;
  std::map<std::string, std::string> warnings_;  ///< The last for each tool.
};

}  // namespace sandtrap
