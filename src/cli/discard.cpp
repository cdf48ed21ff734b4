#include "app/kept_runs.hpp"
#include "cli/console.hpp"
#include "cli/verbs.hpp"

namespace sandtrap {
namespace {

Result<int> discard(const Context& context) {
  const Strings removed = TRY(discard_kept_runs(context.caller, notify));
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
