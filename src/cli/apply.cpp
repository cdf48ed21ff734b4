#include "app/documents.hpp"
#include "app/kept_runs.hpp"
#include "app/review.hpp"
#include "cli/console.hpp"
#include "cli/progress.hpp"
#include "cli/verbs.hpp"

namespace sandtrap {
namespace {

constexpr Flag kForce{"--force", "", "Apply even over files that have changed on the host too"};
constexpr Flag kTrust{"--trust", "",
                      "Apply even what could make the host run something, such as hooks"};

constexpr std::string_view kAboutApply =
    R"(Make the changes of a run or a session on the host; without -s, those of the latest run in
this directory. If it is interrupted, apply again to finish.

Exit status: 0; 1 if it refused, having changed nothing; 125 if it failed.)";

Result<Changes> apply_with_progress(const Context& context, const Session& session) {
  ProgressLine progress("applying");
  return apply_session(context.caller, session, context.operands,
                       {context.arguments.has(kForce), context.arguments.has(kTrust)},
                       progress.callback());
}

Result<int> apply_action(const Context& context) {
  const auto name = context.operand_of(kSessionFlag);
  const auto session = TRY(session_to_review(context.caller, name, notify));
  const Changes applied = session ? TRY(apply_with_progress(context, *session)) : Changes();
  if (!context.wants_json() && stderr_is_terminal()) {
    notify(session ? formatted("applied {}", counted(count_listed(applied), "change"))
                   : "no changes are kept for this directory");
    const auto rest = kept_for_directory(context.caller);
    if (!name && context.operands.empty() && rest && !rest->names.empty()) {
      notify(formatted("the changes of {} are kept too: sandtrap diff, apply or discard",
                       counted(rest->names.size(), "earlier run")));
    }
  }
  return answer(context,
                {{"session", session ? Value(session->name()) : Value()},
                 {"changes", changes_document(applied)}},
                "");
}

}  // namespace

Verb apply_verb() {
  return {.name = "apply",
          .summary = "Make those changes on the host",
          .operands = "[PATH...]",
          .details = kAboutApply,
          .flags = {&kSessionFlag, &kForce, &kTrust},
          .action = apply_action};
}

}  // namespace sandtrap
