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

  void add(const ToolRecord& record);
  void conclude(Outcome& outcome) const;

 private:
  Result<> write_history(const ToolRecord& record);

  const Session* session_;
  std::optional<Database> database_;
  Denials denials_;
  std::map<std::string, std::string> warnings_;  ///< The last for each tool.
};

}  // namespace sandtrap
