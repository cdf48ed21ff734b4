#include "session/database.hpp"

#include <sqlite3.h>

#include <thread>
#include <tuple>

#include "base/json.hpp"

namespace sandtrap {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kPatienceWithWriters = 30s;

constexpr const char* kSchema = R"(
  PRAGMA journal_mode = WAL;
  BEGIN IMMEDIATE;
  CREATE TABLE IF NOT EXISTS store (key BLOB PRIMARY KEY, value BLOB NOT NULL);
  CREATE TABLE IF NOT EXISTS history (
    id INTEGER PRIMARY KEY, kind TEXT NOT NULL, words TEXT NOT NULL,
    started INTEGER NOT NULL, ended INTEGER, exit_code INTEGER);
  PRAGMA user_version = 1;
  COMMIT;
)";

Failure failure_of(sqlite3* handle) {
  Failure failure = fail(ErrorCode::io_error, formatted("cannot use the session's database: {}",
                                                        ::sqlite3_errmsg(handle)));
  if (::sqlite3_errcode(handle) == SQLITE_BUSY) failure.value().errno_value = EBUSY;
  if (::sqlite3_errcode(handle) == SQLITE_FULL || ::sqlite3_errcode(handle) == SQLITE_IOERR) {
    failure.value().hint = "check that the state directory's disk has room";
  }
  return failure;
}

}  // namespace

class Database::Statement {
 public:
  /// The texts among `parameters` must outlive it.
  template <typename... Parameters>
  Statement(const Database& database, std::string_view sql, const Parameters&... parameters)
      : handle_(database.handle_.get()) {
    sqlite3_stmt* prepared = nullptr;
    ::sqlite3_prepare_v2(handle_, sql.data(), static_cast<int>(sql.size()), &prepared, nullptr);
    statement_.reset(prepared);
    if (statement_) (bind(parameters), ...);
  }

  /// False after the last row.
  Result<bool> next() {
    const int code = statement_ ? ::sqlite3_step(statement_.get()) : SQLITE_ERROR;
    if (code != SQLITE_ROW && code != SQLITE_DONE) return failure_of(handle_);
    return code == SQLITE_ROW;
  }

  [[nodiscard]] std::string bytes(int column) const {
    const auto* data = static_cast<const char*>(::sqlite3_column_blob(statement_.get(), column));
    return {data, data + ::sqlite3_column_bytes(statement_.get(), column)};
  }

  [[nodiscard]] std::optional<std::int64_t> number(int column) const {
    if (::sqlite3_column_type(statement_.get(), column) == SQLITE_NULL) return std::nullopt;
    return ::sqlite3_column_int64(statement_.get(), column);
  }

 private:
  void bind(std::string_view bytes) {
    ::sqlite3_bind_blob64(statement_.get(), ++bound_, bytes.empty() ? "" : bytes.data(),
                          bytes.size(), nullptr);
  }
  void bind(const std::optional<std::int64_t>& number) {
    ++bound_;
    if (number) ::sqlite3_bind_int64(statement_.get(), bound_, *number);
  }

  sqlite3* handle_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_{nullptr, ::sqlite3_finalize};
  int bound_ = 0;
};

Result<Database> Database::open(const Session& session, sys::Durability durability) {
  sqlite3* opened = nullptr;
  const int code = ::sqlite3_open((session.path() / kFile).c_str(), &opened);
  Database database(Handle(opened, ::sqlite3_close));
  if (code != SQLITE_OK) return failure_of(opened);
  ::sqlite3_busy_timeout(opened, static_cast<int>(kPatienceWithWriters.count()));

  // When two switch to the write-ahead log at once, SQLite fails one of them without waiting.
  const Instant give_up = Clock::now() + kPatienceWithWriters;
  auto prepared = database.prepare_schema(session.name());
  while (!prepared && prepared.error().errno_value == EBUSY && Clock::now() < give_up) {
    std::this_thread::sleep_for(2ms);
    prepared = database.prepare_schema(session.name());
  }
  TRY(std::move(prepared));
  TRY(database.execute(durability == sys::Durability::synced ? "PRAGMA synchronous = FULL"
                                                             : "PRAGMA synchronous = NORMAL"));
  // By default the cache would follow the history up to 2 MB, in a keeper that only appends to it.
  TRY(database.execute("PRAGMA cache_size = 16"));
  return database;
}

Result<> Database::prepare_schema(const std::string& session_name) const {
  std::int64_t format = 0;
  if (Statement query(*this, "PRAGMA user_version"); TRY(query.next()))
    format = query.number(0).value_or(0);
  TRY(check_format(formatted("the database of the session {}", session_name), format, kFormat));
  return format == 0 ? execute(kSchema) : Result<>();
}

Result<> Database::execute(const char* script) const {
  if (::sqlite3_exec(handle_.get(), script, nullptr, nullptr, nullptr) == SQLITE_OK) return {};
  return failure_of(handle_.get());
}

Result<> Database::in_transaction(const std::function<Result<>()>& work) const {
  TRY(execute("BEGIN"));
  auto done = work();
  if (done) return execute("COMMIT");
  std::ignore = execute("ROLLBACK");
  return done;
}

Result<std::optional<std::string>> Database::get(std::string_view key) const {
  Statement query(*this, "SELECT value FROM store WHERE key = ?", key);
  return TRY(query.next()) ? std::optional(query.bytes(0)) : std::nullopt;
}

Result<> Database::set(std::string_view key, std::string_view value) const {
  if (key.empty() || key.size() > kLongestKey) {
    return fail(ErrorCode::invalid_value, key.empty() ? "the key is empty" : "the key is too long",
                formatted("a key has 1 to {} bytes", kLongestKey));
  }
  if (value.size() > kLargestValue) {
    return fail(ErrorCode::invalid_value,
                formatted("the value is larger than {}", to_text(Bytes{kLargestValue})),
                "keep it in a file, with `sandtrap fs write`");
  }
  TRY(Statement(*this, "INSERT OR REPLACE INTO store VALUES (?, ?)", key, value).next());
  return {};
}

Result<bool> Database::remove(std::string_view key) const {
  TRY(Statement(*this, "DELETE FROM store WHERE key = ?", key).next());
  return ::sqlite3_changes(handle_.get()) > 0;
}

Result<Strings> Database::keys(std::string_view prefix) const {
  Statement query(*this, "SELECT key FROM store WHERE key >= ? ORDER BY key", prefix);
  Strings found;
  while (TRY(query.next()) && query.bytes(0).starts_with(prefix)) found.push_back(query.bytes(0));
  return found;
}

Result<std::int64_t> Database::put(std::optional<std::int64_t> id,
                                   const HistoryEntry& entry) const {
  const std::string words = to_exact_json(Value::Table{{"words", entry.words}});
  TRY(Statement(
          *this,
          "INSERT OR REPLACE INTO history VALUES (?, CAST(? AS TEXT), CAST(? AS TEXT), ?, ?, ?)",
          id, std::string_view(entry.kind), std::string_view(words), entry.started, entry.ended,
          entry.exit_code)
          .next());
  return ::sqlite3_last_insert_rowid(handle_.get());
}

Result<> Database::read_history(Direction direction,
                                const std::function<Result<>(HistoryEntry)>& take) const {
  Statement query(
      *this,
      formatted(
          "SELECT kind, words, started, ended, exit_code FROM history ORDER BY started {0}, id {0}",
          direction == Direction::newest_first ? "DESC" : "ASC"));
  while (TRY(query.next())) {
    TRY(take({query.bytes(0), parse_exact_json(query.bytes(1)).value_or(Value()).texts("words"),
              query.number(2).value_or(0), query.number(3), query.number(4)}));
  }
  return {};
}

}  // namespace sandtrap
