#include "app/tool_log.hpp"

#include "policy/policy.hpp"

namespace sandtrap {

void ToolLog::add(const ToolRecord& record) {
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

Result<> ToolLog::write_history(const ToolRecord& record) {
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

void ToolLog::conclude(Outcome& outcome) const {
  outcome.denied.insert(outcome.denied.end(), denials_.list().begin(), denials_.list().end());
  for (const auto& [tool, warning] : warnings_) outcome.warnings.push_back(warning);
}

}  // namespace sandtrap
