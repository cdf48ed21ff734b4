#include "app/documents.hpp"
#include "app/kept_runs.hpp"
#include "app/review.hpp"
#include "base/encoding.hpp"
#include "changes/git_files.hpp"
#include "changes/patch.hpp"
#include "cli/console.hpp"
#include "cli/verbs.hpp"

namespace sandtrap {
namespace {

constexpr Flag kStat{"--stat", "", "List the files, with how many lines change in each"};

constexpr std::string_view kAboutDiff =
    R"(Print what a run or a session changed in the workspace, as a patch for git apply. Without
-s, that is the latest run in this directory. Lines that begin with # say what a patch cannot.)";

/// What a sandbox wrote must not drive the terminal.
std::string for_terminal(std::string_view lines, bool in_colour) {
  std::string text;
  for (const std::string_view line : split(lines.substr(0, lines.size() - 1), '\n')) {
    std::string_view colour;
    if (line.starts_with('+')) colour = "32";
    if (line.starts_with('-')) colour = "31";
    if (line.starts_with("@@")) colour = "36";
    if (line.starts_with('#')) colour = "33";
    if (line.starts_with("diff ")) colour = "1";
    Strings cells;
    for (const std::string_view cell : split(line, '\t')) cells.push_back(printable(cell));
    const std::string safe = join(cells, "\t");
    text +=
        in_colour && !colour.empty() ? formatted("\x1b[{}m{}\x1b[m\n", colour, safe) : safe + '\n';
  }
  return text;
}

class DiffPrinter {
 public:
  DiffPrinter(const Review& review, const Caller& caller)
      : review_(review),
        on_terminal_(::isatty(STDOUT_FILENO) == 1),
        in_colour_(!caller.environment.get("NO_COLOR") &&
                   caller.environment.get("TERM") != "dumb") {
    for (const Change& change : review.changes) {
      if (!change.is_listed) continue;
      const bool is_routine = path_in_git_directory(change.path) && !objection_to(change);
      if (is_routine) ++routine_git_changes_;
      if (is_routine && !change.after) ++routine_git_deletions_;
      if (!is_routine) shown_.push_back(&change);
    }
  }

  [[nodiscard]] Result<> print_patch() const {
    TRY(print_remarks());
    const auto binary = on_terminal_ ? BinaryFiles::named_only : BinaryFiles::in_full;
    // git apply refuses a whole patch for one path under .git, so those are shown as remarks.
    for (const Change* change : shown_) {
      if (!path_in_git_directory(change->path)) continue;
      TRY(write_patch(review_.layer, *change, BinaryFiles::named_only, [&](std::string_view lines) {
        return emit(
            formatted("# {}\n", join(split(lines.substr(0, lines.size() - 1), '\n'), "\n# ")));
      }));
    }
    for (const Change* change : shown_) {
      if (path_in_git_directory(change->path)) continue;
      TRY(write_patch(review_.layer, *change, binary,
                      [&](std::string_view lines) { return emit(lines); }));
    }
    return {};
  }

  [[nodiscard]] Result<> print_statistics() const {
    TRY(print_remarks());
    std::size_t width = 0;
    for (const Change* change : shown_)
      width = std::max(width, quoted_path(change->path).size() + 1);
    LineCounts total;
    for (const Change* change : shown_) {
      const LineCounts lines = TRY(count_lines(review_.layer, *change));
      total.added += lines.added;
      total.deleted += lines.deleted;
      const std::string name = quoted_path(change->path) + (change->is_directory() ? "/" : "");
      TRY(emit(formatted(
          " {:8}  {:{}} | {}\n", name_of(change->kind()), name, std::min<std::size_t>(width, 60),
          lines.is_binary ? "binary" : formatted("+{} -{}", lines.added, lines.deleted))));
    }
    if (shown_.empty()) return {};
    return emit(formatted(" {} changed, +{} -{}\n", counted(shown_.size(), "file"), total.added,
                          total.deleted));
  }

 private:
  [[nodiscard]] std::optional<std::string_view> objection_to(const Change& change) const {
    return review_.rules.objection_to(review_.layer, change);
  }

  [[nodiscard]] Result<> emit(std::string_view lines) const {
    return on_terminal_ && !lines.empty() ? print(for_terminal(lines, in_colour_)) : print(lines);
  }

  [[nodiscard]] Result<> print_remarks() const {
    std::string text;
    if (routine_git_changes_ > 0) {
      text += formatted("# .git: {} to objects, refs, logs and the index, {} among them\n",
                        counted(routine_git_changes_, "change"),
                        counted(routine_git_deletions_, "deletion"));
    }
    for (const Change* change : shown_) {
      const std::string name = quoted_path(change->path);
      if (const auto reason = objection_to(*change))
        text += formatted("# needs --trust: {} ({})\n", name, *reason);
      if (change->conflicts)
        text += formatted("# needs --force: {} (changed on the host too)\n", name);
      if (fits_a_patch(*change)) continue;
      text += change->before && change->after
                  ? formatted("# mode {:o} -> {:o}: {}\n", change->before->st_mode & ALLPERMS,
                              change->after->st_mode & (ACCESSPERMS | S_ISVTX), name)
                  : formatted("# {}: {}{}\n", name_of(change->kind()), name,
                              change->is_directory() ? "/" : "");
    }
    return emit(text);
  }

  const Review& review_;
  bool on_terminal_;
  bool in_colour_;
  std::vector<const Change*> shown_;
  std::size_t routine_git_changes_ = 0;
  std::size_t routine_git_deletions_ = 0;
};

Value::Table review_document(const Session& session, const Review& review) {
  Strings conflicts;
  Strings held;
  for (const Change& change : review.changes) {
    if (change.conflicts) conflicts.push_back(change.path);
    if (review.rules.objection_to(review.layer, change)) held.push_back(change.path);
  }
  return {{"session", session.name()},
          {"changes", changes_document(review.changes)},
          {"conflicts", conflicts},
          {"needs_trust", held}};
}

Result<int> diff(const Context& context) {
  const auto session =
      TRY(session_to_review(context.caller, context.operand_of(kSessionFlag), notify));
  if (!session) {
    if (!context.wants_json() && stderr_is_terminal())
      notify("no changes are kept for this directory");
    return answer(context,
                  {{"session", {}},
                   {"changes", Strings()},
                   {"conflicts", Strings()},
                   {"needs_trust", Strings()}},
                  "");
  }
  const Review review = TRY(Review::of(context.caller, *session, context.operands));
  if (context.wants_json()) return answer(context, review_document(*session, review), "");
  const DiffPrinter printer(review, context.caller);
  TRY(context.arguments.has(kStat) ? printer.print_statistics() : printer.print_patch());
  return 0;
}

}  // namespace

Verb diff_verb() {
  return {.name = "diff",
          .summary = "Show what a run or a session changed",
          .operands = "[PATH...]",
          .details = kAboutDiff,
          .flags = {&kSessionFlag, &kStat},
          .action = diff};
}

}  // namespace sandtrap
