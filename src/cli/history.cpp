#include "cli/history.hpp"

#include "app/documents.hpp"
#include "app/sessions.hpp"
#include "base/encoding.hpp"
#include "base/json.hpp"
#include "cli/console.hpp"
#include "session/store/database.hpp"

namespace sandtrap {
namespace {

constexpr Flag kHistoryLimit{"--limit", "N", "With history: list only the newest N entries"};

Result<std::size_t> history_limit(const Context& context) {
  const auto text = context.operand_of(kHistoryLimit);
  if (!text) return SIZE_MAX;
  if (const auto limit = parse_number<std::size_t>(*text)) return *limit;
  return fail(ErrorCode::invalid_value,
              formatted("--limit: '{}' is not a number of entries", *text),
              "give a whole number, such as 20");
}

std::string entry_as_json(const HistoryEntry& entry) {
  const bool is_command = entry.kind == "run" || entry.kind == "python" || entry.kind == "tool";
  return std::string(trim(to_json(Value::Table{
      {"kind", entry.kind},
      {"command", is_command ? Value(entry.words) : Value()},
      {"path", is_command || entry.words.empty() ? Value() : Value(entry.words.front())},
      {"started_at", time_text(entry.started)},
      {"duration_ms", entry.ended ? Value(*entry.ended - entry.started) : Value()},
      {"exit_code", entry.exit_code}})));
}

std::string entry_as_line(const HistoryEntry& entry) {
  return formatted("{}  {:>9}  {:>3}  {:6} {}\n", time_text(entry.started),
                   entry.ended ? formatted("{} ms", *entry.ended - entry.started) : "-",
                   entry.exit_code ? std::to_string(*entry.exit_code) : "-", printable(entry.kind),
                   as_typed(entry.words));
}

/// Prints the entries in pieces, so that its memory does not grow with their number.
class HistoryPrinter {
 public:
  explicit HistoryPrinter(bool as_json) : as_json_(as_json) {
    if (as_json) pending_ = formatted(R"({{"version":{},"history":[)", kDocumentVersion);
  }

  Result<> add(const HistoryEntry& entry) {
    constexpr std::size_t kPiece = 1U << 16U;
    if (std::exchange(has_entries_, true) && as_json_) pending_ += ',';
    pending_ += as_json_ ? entry_as_json(entry) : entry_as_line(entry);
    if (pending_.size() < kPiece) return {};
    has_printed_ = true;
    return print(std::exchange(pending_, {}));
  }

  [[nodiscard]] Result<> finish() const { return print(as_json_ ? pending_ + "]}\n" : pending_); }
  [[nodiscard]] bool has_printed() const { return has_printed_; }

 private:
  bool as_json_;
  bool has_entries_ = false;
  bool has_printed_ = false;
  std::string pending_;
};

Result<int> session_history(const Context& context) {
  const std::size_t limit = TRY(history_limit(context));
  const Session session = TRY(open_session(context.caller, context.operands[0]));
  HistoryPrinter printer(context.wants_json());
  // Opening would make the database, and a kept run would then count as continued.
  if (TRY(Database::exists(session))) {
    const auto listed =
        TRY(Database::open_to_read(session))
            .read_history(
                Database::Direction::newest_first,
                [&](const HistoryEntry& entry) { return printer.add(entry); }, limit);
    // An error's document cannot follow half of another.
    if (!listed)
      return report_failure(listed.error(), context.wants_json() && !printer.has_printed());
  }
  TRY(printer.finish());
  return 0;
}

}  // namespace

std::string as_typed(const Strings& words) {
  Strings quoted;
  for (const std::string& word : words) quoted.push_back(shell_quoted(word));
  return printable(join(quoted, " "));
}

Verb history_subverb() {
  return {.name = "history",
          .summary = "List its commands and file operations, the newest first",
          .operands = "SESSION",
          .flags = {&kHistoryLimit},
          .action = session_history};
}

}  // namespace sandtrap
