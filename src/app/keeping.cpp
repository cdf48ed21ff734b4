#include "app/keeping.hpp"

#include "app/kept_runs.hpp"
#include "app/review.hpp"
#include "changes/scan.hpp"
#include "changes/upkeep.hpp"
#include "confine/identity.hpp"
#include "confine/scratch.hpp"
#include "plan/session.hpp"
#include "session/registry.hpp"
#include "sys/file.hpp"
#include "sys/tree.hpp"

namespace sandtrap {
namespace {

/// Nothing if it is plain at once that the command wrote nothing.
Result<std::optional<Layer>> open_written_layer(const PreparedRun& run, const Outcome& outcome,
                                                sys::FileTime since) {
  const Plan& plan = run.plan;
  const bool is_copy = outcome.workspace_mode == WorkspaceMode::copy;
  const std::string path = !is_copy && plan.disk_layer
                               ? (*plan.disk_layer / stored::kWorkspace).str()
                               : (is_copy ? kWorkspaceCopy : stored::kWorkspace);
  if (const auto names = sys::list_directory(outcome.scratch.get(), path, 1);
      !is_copy && names && names->empty()) {
    return std::optional<Layer>();
  }
  gain_access_to_own_files();
  Fd files = TRY(sys::open_at(outcome.scratch.get(), path, sys::kOpenDirectory));
  Fd host =
      TRY(sys::open_without_links(AT_FDCWD, plan.workspace.path.str(), O_RDONLY | O_DIRECTORY));
  sys::Manifest manifest;
  manifest.since = since;
  if (is_copy) {
    manifest = TRY(sys::Manifest::parse(
        sys::read_if_regular(outcome.scratch.get(), kManifestOfCopy, SIZE_MAX).value_or("")));
  }
  Exclusions exclusions(run.policy.ignore, run.policy.hide, covered_in_workspace(plan),
                        plan.workspace.path);
  return std::optional(
      Layer{std::move(files), std::move(host), std::move(manifest), std::move(exclusions)});
}

Result<Session> save(const PreparedRun& run, const Registry& registry, const Layer& layer,
                     const Changes& changes) {
  SessionInfo info = SessionInfo::of(run.policy, run.facts, run.plan);
  info.is_automatic = true;
  info.command = run.typed_command;
  // Like the command, these may be secret, and were meant for it alone.
  info.policy.env_set.clear();
  return registry.create(
      "", std::move(info), run.facts.actor, [&](const Session& draft) -> Result<sys::Manifest> {
        return save_changes(layer, changes, TRY(draft.open_files(stored::kWorkspace)).get());
      });
}

Result<> keep(const PreparedRun& run, sys::FileTime since, Outcome& outcome) {
  auto layer = TRY(open_written_layer(run, outcome, since));
  const Changes changes = layer ? TRY(scan(*layer)) : Changes();
  outcome.changed = count_listed(changes);
  if (!layer || outcome.changed == 0) {
    outcome.changes = ChangesFate::none;
    return {};
  }
  const auto registry = Registry::establish(run.facts.caller);
  if (!registry && !run.policy.changes && registry.error().code == ErrorCode::invalid_path) {
    outcome.warnings.push_back(
        formatted("the command's changes were discarded: {}; {}, or use --changes discard",
                  registry.error().message, registry.error().hint));
    return {};
  }
  outcome.session = TRY(save(run, TRY(Result<Registry>(registry)), *layer, changes)).name();
  outcome.changes = ChangesFate::kept;
  outcome.notices = prune_after_run(*registry, run.plan.workspace.directory.value_or(HostPath()));
  return {};
}

Result<> apply_kept(const Caller& caller, Outcome& outcome) {
  const Session session = TRY(TRY(Registry::locate(caller)).open(outcome.session.value_or("")));
  TRY(apply_session(caller, session, {}, {}, [](Bytes) {}));
  outcome.changes = ChangesFate::applied;
  outcome.session.reset();
  return {};
}

}  // namespace

Result<> check_changes_can_be_kept(const Policy& policy, const Caller& caller) {
  const WorkspaceMode mode = policy.workspace_mode;
  if (policy.changes == ChangesPolicy::apply &&
      (mode == WorkspaceMode::empty || mode == WorkspaceMode::ro)) {
    return fail(
        ErrorCode::usage,
        formatted("--changes apply has nothing to apply in the workspace mode {}", name_of(mode)),
        "use --workspace-mode overlay");
  }
  const bool has_changes = mode == WorkspaceMode::overlay || mode == WorkspaceMode::copy;
  if (!has_changes || !policy.changes || policy.changes == ChangesPolicy::discard) return {};
  const auto registry = Registry::establish(caller);
  return registry ? Result<>()
                  : within(formatted("--changes {}", name_of(*policy.changes)), registry.error());
}

void settle_changes(const PreparedRun& run, sys::FileTime since, Outcome& outcome) {
  if (outcome.workspace_mode == WorkspaceMode::rw) outcome.changes = ChangesFate::written;
  if (outcome.workspace_mode == WorkspaceMode::ro) outcome.changes = ChangesFate::none;
  if (!run.plan.tracks_changes || !outcome.started) return;

  if (auto kept = keep(run, since, outcome); !kept) {
    kept.error().code = ErrorCode::io_error;
    kept.error().hint =
        kept.error().errno_value == ENAMETOOLONG
            ? "directories may be nested 256 deep; name a deeper one in workspace.ignore"
            : "make room in the state directory, or point XDG_STATE_HOME elsewhere";
    outcome.error =
        within("the command's changes could not be saved, and are lost", kept.error()).value();
  } else if (outcome.session && run.policy.changes == ChangesPolicy::apply &&
             outcome.status() == 0) {
    if (auto applied = apply_kept(run.facts.caller, outcome); !applied) {
      outcome.error = within("the changes are kept for `sandtrap apply`", applied.error()).value();
    }
  }
}

}  // namespace sandtrap
