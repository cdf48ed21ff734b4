#include "cli/console.hpp"

#include <csignal>
#include <tuple>

#include "app/documents.hpp"
#include "base/encoding.hpp"
#include "base/json.hpp"
#include "sys/fd.hpp"

namespace sandtrap {
namespace {

void print_to_stderr(std::string_view prefix, std::string_view line) {
  // A failure of this has nowhere to be reported, and must not change the exit status.
  const auto on_broken_pipe = std::signal(SIGPIPE, SIG_IGN);
  std::ignore = sys::write_all(STDERR_FILENO, formatted("{}{}\n", prefix, printable(line)));
  std::ignore = std::signal(SIGPIPE, on_broken_pipe);
}

}  // namespace

Result<> print(std::string_view text) {
  auto written = sys::write_all(STDOUT_FILENO, text);
  if (!written) return within("standard output", written.error());
  return {};
}

void notify(std::string_view message) { print_to_stderr("sandtrap: ", message); }

void complain(const Error& error) {
  notify(error.message);
  if (!error.hint.empty()) print_to_stderr("  hint: ", error.hint);
}

bool stderr_is_terminal() { return ::isatty(STDERR_FILENO) == 1; }

int report_failure(const Error& error, bool as_json) {
  const Value document = Value::Table{
      {"version", kDocumentVersion}, {"status", "error"}, {"error", error_document(error)}};
  if (!as_json || !print(to_json(document))) complain(error);
  return exit_status_for(error);
}

int print_and_finish(std::string_view text) {
  const auto printed = print(text);
  return printed ? 0 : report_failure(printed.error(), false);
}

Result<int> answer(const Context& context, const Value::Table& fields, std::string_view text) {
  Value::Table document{{"version", kDocumentVersion}};
  document.insert(document.end(), fields.begin(), fields.end());
  TRY(context.wants_json() ? print(to_json(document)) : print(text));
  return 0;
}

}  // namespace sandtrap
