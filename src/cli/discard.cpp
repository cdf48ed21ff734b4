#include "app/review.hpp"
#include "cli/console.hpp"
#include "cli/verbs.hpp"

namespace sandtrap {
namespace {

Result<int> discard(const Context& context) {
  Strings removed;
  for (const Session& session : TRY(kept_for_directory(context.caller))) {
    TRY(TRY(Registry::locate(context.caller)).remove(session.name()));
    removed.push_back(session.name());
  }
  if (!context.wants_json() && stderr_is_terminal()) {
    notify(removed.empty()
               ? "no changes are kept for this directory"
               : formatted("discarded the changes of {}", counted(removed.size(), "run")));
  }
  return answer(context, {{"removed", removed}}, "");
}

}  // namespace

Verb discard_verb() {
  return {.name = "discard",
          .summary = "Throw away the changes kept for this directory",
          .action = discard};
}

}  // namespace sandtrap
