#include "app/documents.hpp"
#include "app/kept_runs.hpp"
#include "cli/console.hpp"
#include "cli/diff_printer.hpp"
#include "cli/nothing_kept.hpp"
#include "cli/verbs.hpp"

namespace sandtrap {
namespace {

constexpr Flag kStat{"--stat", "", "List the files, with how many lines change in each"};
constexpr Flag kAll{"--all", "", "On a terminal, do not fold what git ignores into one line"};

constexpr std::string_view kAboutDiff =
    R"(Print what a run or a session changed in the workspace, as a patch for git apply. Without
-s, that is the latest run in this directory. Lines that begin with # say what a patch cannot.)";

Value commits_document(const CommitList& list) {
  Value::List commits;
  for (const Commit& commit : list.commits) {
    Strings files;
    for (const Commit::File& file : commit.files) files.push_back(file.path);
    commits.emplace_back(Value::Table{
        {"id", commit.id},
        {"subject", commit.subject},
        {"files", files},
        {"repository", commit.repository.empty() ? Value() : Value(commit.repository)}});
  }
  return commits;
}

Value::Table review_document(const Value& session, const Review& review, const CommitList& commits,
                             const Strings& other_sessions) {
  Strings conflicts;
  Strings held;
  for (const ScannedLayer& each : review.layers) {
    for (const Change& change : each.scan.changes) {
      if (change.conflicts) conflicts.push_back(each.shown_path(change.path));
      if (!change.objection.empty()) held.push_back(each.shown_path(change.path));
    }
  }
  Strings unsaved;
  for (const Omission& omission : review.omissions) unsaved.push_back(omission.path);
  return {{"session", session},
          {"changes", changes_document(review.layers)},
          {"conflicts", conflicts},
          {"needs_trust", held},
          {"unsaved", unsaved},
          {"commits", commits_document(commits)},
          {"commits_complete", commits.gaps.empty()},
          {"other_sessions", other_sessions}};
}

Result<int> diff(const Context& context) {
  const auto name = context.operand_of(kSessionFlag);
  const auto session = TRY(session_to_review(context.caller, name, notify));
  if (!name) std::ranges::for_each(TRY(notices_of_pruning(context.caller)), notify);
  if (!session)
    return answer(context, review_document({}, {}, {}, TRY(report_nothing_kept(context))), "");
  const Review review = TRY(Review::of(context.caller, *session, context.operands));
  const CommitList commits = list_new_commits(context.caller, *session, review.layers);
  if (context.wants_json())
    return answer(context, review_document(session->name(), review, commits, {}), "");
  TRY(print_diff(context.caller, review, commits,
                 {context.arguments.has(kStat), context.arguments.has(kAll)}));
  return 0;
}

}  // namespace

Verb diff_verb() {
  return {.name = "diff",
          .summary = "Show what a run or a session changed",
          .operands = "[PATH...]",
          .details = kAboutDiff,
          .flags = {&kSessionFlag, &kStat, &kAll},
          .action = diff};
}

}  // namespace sandtrap
