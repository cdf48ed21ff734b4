#include "app/keeping.hpp"

#include <tuple>

#include "app/applying.hpp"
#include "app/downloads.hpp"
#include "app/kept_runs.hpp"
#include "app/saving_watch.hpp"
#include "changes/saving.hpp"
#include "changes/walk.hpp"
#include "confine/identity.hpp"
#include "confine/scratch.hpp"
#include "policy/options.hpp"
#include "sys/file.hpp"
#include "sys/pending_file.hpp"
#include "sys/tree.hpp"

namespace sandtrap {
namespace {

/// Empty where the state directory is not at fault.
std::string hint_for_saving(const Error& error) {
  const auto or_go_elsewhere = [](std::string_view remedy) {
    return formatted("{}, or point XDG_STATE_HOME elsewhere", remedy);
  };
  if (!error.hint.empty()) return error.hint;
  if (sys::is_for_lack_of_room(error)) return or_go_elsewhere("make room in the state directory");
  if (error.errno_value == EROFS || error.errno_value == EACCES)
    return or_go_elsewhere("make the state directory writable");
  return {};
}

/// In the scratch directory, or absolute.
std::string path_of_layer(const PreparedRun& run, const Tree& tree) {
  return run.sandbox.disk ? (run.sandbox.disk->directory / tree.name).str() : tree.name;
}

Result<Layer> open_layer_of_run(const PreparedRun& run, const Tree& tree, int scratch_directory) {
  const auto manifest_of_copy =
      TRY(sys::read_if_present(scratch_directory, tree.name + kManifestOfCopy));
  const std::string path =
      manifest_of_copy ? run.sandbox.isolation.directory_for(
                             same_path_inside(tree.host.value_or(HostPath())), tree.name + kCopy)
                       : path_of_layer(run, tree);
  Layer layer = Layer::of(tree);
  if (const auto top = sys::status_at(scratch_directory, path);
      top && !run.facts.isolation.can_mount())
    sys::unlock_for_owner(scratch_directory, path, *top);
  layer.files = TRY(sys::open_at(scratch_directory, path, sys::kListingFlags));
  layer.host = TRY(tree.open_host());
  if (manifest_of_copy) layer.manifest = TRY(sys::Manifest::parse(*manifest_of_copy));
  return layer;
}

/// Nothing if it is plain at once that the command wrote nothing there.
Result<std::optional<Layer>> open_written_layer(const PreparedRun& run, const Tree& tree,
                                                int scratch_directory) {
  if (const auto names = sys::list_directory(scratch_directory, path_of_layer(run, tree), 1);
      names && names->empty() &&
      !TRY(sys::status_if_present(scratch_directory, tree.name + kManifestOfCopy))) {
    return std::optional<Layer>();
  }
  gain_access_to_own_files();
  return std::optional(TRY(open_layer_of_run(run, tree, scratch_directory)));
}

/// Without a user namespace, only its mode lets a run read a kept file. Returns the paths whose
/// modes it has changed. What the copy has in place of a hidden or an unreadable file stays as it
/// is.
Strings unlock_commands_files(const Layer& layer) {
  Strings unlocked;
  // The scan meets the same failure, and reports it.
  std::ignore = sys::walk_tree(layer.files.get(), [&](const sys::WalkEntry& entry) -> Result<bool> {
    const auto& [directory, name, path, status] = entry;
    if (layer.exclusions.is_hidden(path) || omission_for_length(path)) return false;
    const auto* base = layer.manifest.find(path);
    const bool is_as_copied =
        base != nullptr && (S_ISDIR(status.st_mode) ? base->host.mode == status.st_mode
                                                    : base->agreed == sys::changed_at(status));
    if (is_as_copied) return ::faccessat(directory, name.c_str(), R_OK | X_OK, AT_EACCESS) == 0;
    if (sys::unlock_for_owner(directory, name, status)) unlocked.push_back(path);
    return true;
  });
  return unlocked;
}

class ChangeKeeper {
 public:
  ChangeKeeper(const PreparedRun& run, SavingWatch& watch, Outcome& outcome)
      : run_(run), watch_(watch), outcome_(outcome) {}

  [[nodiscard]] bool has_clashed() const { return clash_.has_value(); }

  Result<> keep(const RunStart& start) {
    std::vector<Layer> written = TRY(open_layers(start));
    // Another run may have kept changes since this run began. If two runs end at once, the second
    // must find the first.
    const bool looks_for_chain = run_.policy.continues && !run_.chain && !written.empty();
    const auto turn = looks_for_chain ? take_turn_to_begin_chain() : Fd();
    if (looks_for_chain) late_chain_ = join_late(written);
    if (chain() != nullptr && TRY(add_to(*chain(), written))) return {};
    return keep_apart(std::move(written));
  }

  /// Saves nothing.
  Result<std::size_t> count_changes(const RunStart& start) {
    for (Layer& layer : TRY(open_layers(start))) {
      Scan scanned = TRY(scan(layer));
      layers_.push_back({std::move(layer), std::move(scanned)});
    }
    return count_listed(layers_);
  }

  void leave_chain() {
    // At worst an empty chain stays, until it is applied or pruned.
    if (chain() != nullptr) std::ignore = chain()->leave();
  }

 private:
  Chain* chain() { return late_chain_ ? &*late_chain_ : run_.chain.get(); }

  [[nodiscard]] Fd take_turn_to_begin_chain() const {
    const auto registry = Registry::establish(run_.facts.caller);
    return registry ? registry->lock_for_new_chain().value_or(Fd()) : Fd();
  }

  /// Where that fails, the changes can still be kept apart.
  [[nodiscard]] std::optional<Chain> join_late(const std::vector<Layer>& written) const {
    auto chain = Chain::join(run_.facts.caller, run_.sandbox.workspace);
    if (!chain || !*chain) return std::nullopt;
    if (!(*chain)->plan().can_be_mounted && std::ranges::any_of(written, &Layer::is_overlay))
      return std::nullopt;
    (*chain)->mark_as_unseen();
    return std::move(*chain);
  }

  /// False if the changes must be kept apart.
  Result<bool> add_to(Chain& chain, const std::vector<Layer>& written) {
    const std::string& name = chain.session().name();
    auto added = chain.add(written, info(), [this](Bytes more) { return watch_.advance(more); });
    if (!added && !watch_.was_abandoned()) {
      const std::string remedy = hint_for_saving(added.error());
      added.error().hint = formatted("the earlier runs' changes are still kept as {}{}{}", name,
                                     remedy.empty() ? "" : "; ", remedy);
    }
    const auto [clashes, count, omissions] = TRY(std::move(added));
    if (!clashes.empty()) {
      clash_ = formatted("another run has changed {} in {} meanwhile", enumerate(clashes), name);
      // The chain stays the latest, so that the next run builds on it.
      info_->created = chain.session().info().created - 1;
      return false;
    }
    outcome_.changed = count;
    info_->unsaved = omissions;
    if (count == 0 && !omissions.empty()) return nothing_was_saved();
    outcome_.changes = ChangesFate::none;
    if (count > 0) announce(name, TRY(Registry::locate(run_.facts.caller)));
    return true;
  }

  Result<> keep_apart(std::vector<Layer> written) {
    for (Layer& layer : written) {
      Scan scanned = TRY(scan(layer, Checksums::taken));
      layers_.push_back({std::move(layer), std::move(scanned)});
    }
    outcome_.changed = count_listed(layers_);
    if (outcome_.changed == 0) {
      for (const ScannedLayer& each : layers_) note(each, each.scan.omissions);
      if (info_ && !info_->unsaved.empty()) return nothing_was_saved();
      outcome_.changes = ChangesFate::none;
      return {};
    }
    const auto registry = Registry::establish(run_.facts.caller);
    if (!registry && !run_.policy.changes && registry.error().code == ErrorCode::invalid_path) {
      outcome_.warnings.push_back(
          formatted("the command's changes were discarded: {}; {}, or use --changes discard",
                    registry.error().message, registry.error().hint));
      return {};
    }
    const auto fill = [this](const Session& draft, SessionInfo& info) { return save(draft, info); };
    const std::string name =
        TRY(TRY(Result<Registry>(registry)).create("", *info_, run_.facts.actor, fill)).name();
    if (clash_) {
      outcome_.warnings.push_back(formatted(
          "{0}, so this run's changes are kept apart: sandtrap diff -s {1}", *clash_, name));
    }
    announce(name, *registry);
    return {};
  }

  void announce(const std::string& name, const Registry& registry) {
    outcome_.session = name;
    outcome_.changes = ChangesFate::kept;
    for (const Omission& omission : info_->unsaved) {
      outcome_.unsaved.push_back(omission.path);
      outcome_.warnings.push_back(omission_in_words(omission));
    }
    outcome_.notices = prune_after_run(registry, info_->workspace.value_or(HostPath()));
  }

  const SessionInfo& info() {
    if (!info_) info_ = describe_kept_run(run_);
    return *info_;
  }

  Result<std::vector<Layer>> open_layers(const RunStart& start) {
    std::vector<Layer> written;
    const WorkspacePlan& workspace = run_.sandbox.workspace;
    for (const Tree& tree : Tree::all_of(workspace.directory, workspace.repository)) {
      auto layer = TRY(open_written_layer(run_, tree, outcome_.scratch.get()));
      if (!layer) continue;
      if (start.followed && tree.kind == Tree::Kind::workspace)
        layer->manifest = start.followed->manifest;
      layer->exclusions = info().exclusions_in(tree);
      layer->manifest.since = start.time;
      layer->held = &start.held;
      info_->started = start.time;
      unlock(*layer);
      written.push_back(std::move(*layer));
    }
    return written;
  }

  void unlock(const Layer& layer) {
    if (run_.facts.isolation.can_mount()) return;
    const Strings unlocked = unlock_commands_files(layer);
    if (unlocked.empty() || run_.policy.changes == ChangesPolicy::discard) return;
    outcome_.warnings.push_back(
        formatted("made {} readable, to keep the command's changes", enumerate(unlocked)));
  }

  void note(const ScannedLayer& scanned, const std::vector<Omission>& omissions) {
    for (const auto& [path, reason] : omissions)
      info_->unsaved.push_back({scanned.shown_path(path), reason});
  }

  Failure nothing_was_saved(int errno_value = 0) {
    for (const Omission& omission : info_->unsaved) outcome_.unsaved.push_back(omission.path);
    const Omission& first = info_->unsaved.front();
    return Failure(
        Error(ErrorCode::io_error, formatted("{}: {}", enumerate(outcome_.unsaved), first.reason),
              outcome_.changed == 0
                  ? formatted("{}; name what is not wanted in workspace.ignore", first.reason)
                  : "",
              errno_value));
  }

  Result<> save(const Session& draft, SessionInfo& info) {
    std::size_t count = 0;
    int errno_value = 0;
    for (const ScannedLayer& each : layers_) {
      TRY(draft.ensure_layer(each.layer.tree));
      std::optional room(TRY(sys::reserve_room(draft.fd(), each.layer.size_of_records())));
      const Saved saved =
          TRY(save_changes(each.layer, each.scan, TRY(draft.open_files(each.layer.tree.name)).get(),
                           [this](Bytes more) { return watch_.advance(more); }));
      room.reset();
      TRY(saved.layer.store(draft.fd(), sys::Durability::lazy));
      note(each, saved.omissions);
      info.size.count += saved.size.count;
      count += saved.count;
      if (errno_value == 0) errno_value = saved.errno_value;
    }
    if (count == 0) return nothing_was_saved(errno_value);
    outcome_.changed = count;
    info.unsaved = info_->unsaved;
    return {};
  }

  const PreparedRun& run_;
  SavingWatch& watch_;
  Outcome& outcome_;
  std::optional<SessionInfo> info_;  ///< Made only once something was written.
  std::optional<Chain> late_chain_;
  ScannedLayers layers_;
  std::optional<std::string> clash_;  ///< Why the changes could not join their chain.
};

Result<> apply_kept(const PreparedRun& run, Outcome& outcome, bool has_clashed) {
  if (has_clashed)
    return fail(ErrorCode::io_error, "they lack those of the earlier runs", "apply those first");
  if (!outcome.unsaved.empty())
    return fail(ErrorCode::io_error, "not all of them could be saved", "see `sandtrap diff`");
  const Caller& caller = run.facts.caller;
  const Session session = TRY(TRY(Registry::locate(caller)).open(outcome.session.value_or("")));
  ApplyReporter reporter;
  reporter.warn = [&](std::string_view warning) { outcome.warnings.emplace_back(warning); };
  if (run.display.warn) reporter.warn = run.display.warn;
  if (run.display.tell) reporter.tell = run.display.tell;
  TRY(apply_session(caller, session, {}, {}, reporter));
  outcome.changes = ChangesFate::applied;
  outcome.session.reset();
  return {};
}

}  // namespace

SessionInfo describe_kept_run(const PreparedRun& run) {
  SessionInfo info = SessionInfo::of(run.policy, run.facts, run.sandbox, run.command);
  info.is_automatic = true;
  info.command = run.typed_command;
  // Like the command, these may be secret, and were meant for it alone.
  info.policy.env_set.clear();
  info.policy.keep_fds.clear();
  return info;
}

RunStart RunStart::of(const PreparedRun& run) {
  const auto& repository = run.facts.repository;
  return {sys::file_time_now(),
          run.sandbox.tracks_changes && repository ? HeldFiles(*repository) : HeldFiles()};
}

LiveFollower::Owner lend_layer(const PreparedRun& run, RunStart& start) {
  const auto with_layer = [&](Sandbox& sandbox, const LiveFollower::Work& work) -> Result<bool> {
    if (!start.followed) {
      const Tree tree = Tree::all_of(run.sandbox.workspace.directory, std::nullopt).front();
      start.followed = TRY(open_layer_of_run(run, tree, sandbox.resources().scratch()));
    }
    TRY(work(*start.followed));
    return true;
  };
  return {with_layer, [&](std::string_view warning) {
            if (run.display.warn) run.display.warn(warning);
          }};
}

Result<> check_changes_can_be_kept(const Policy& policy, const Caller& caller) {
  const WorkspaceMode mode = policy.workspace_mode;
  if (policy.changes == ChangesPolicy::apply &&
      (mode == WorkspaceMode::empty || mode == WorkspaceMode::ro)) {
    return fail(ErrorCode::usage,
                formatted("{} has nothing to apply in the workspace mode {}",
                          as_given(policy, "--changes", "apply"), name_of(mode)),
                "use --workspace-mode overlay");
  }
  if (!tracks_writes(mode) || !policy.changes || policy.changes == ChangesPolicy::discard)
    return {};
  const auto registry = Registry::establish(caller);
  return registry
             ? Result<>()
             : within(as_given(policy, "--changes", name_of(*policy.changes)), registry.error());
}

void settle_changes(const PreparedRun& run, const RunStart& start, sys::SignalQueue& signals,
                    Outcome& outcome) {
  if (outcome.workspace_mode == WorkspaceMode::rw) outcome.changes = ChangesFate::written;
  if (outcome.workspace_mode == WorkspaceMode::ro) outcome.changes = ChangesFate::none;
  if (!run.sandbox.tracks_changes || !outcome.started) return;

  SavingWatch watch(signals, run.display, outcome);
  ChangeKeeper keeper(run, watch, outcome);
  if (run.policy.changes == ChangesPolicy::discard) {
    if (const std::size_t count = keeper.count_changes(start).value_or(0); count > 0) {
      outcome.notices.push_back(
          formatted("discarded {}, as the profile says; --changes keep saves them for review",
                    counted(count, "change")));
    }
    return;
  }
  auto kept = keeper.keep(start);
  if (watch.was_abandoned()) {
    outcome.warnings.push_back(kept.error().message);
    return;
  }
  watch.conclude();
  if (!kept) {
    kept.error().code = ErrorCode::io_error;
    kept.error().hint = hint_for_saving(kept.error());
    outcome.error =
        within("the command's changes could not be saved, and are lost", kept.error()).value();
    return;
  }
  const auto is_to_be_applied = [&] {
    return run.policy.changes == ChangesPolicy::apply && outcome.status() == 0;
  };
  if (!is_to_be_applied()) keep_downloads(run, start.time, watch, outcome);
  keeper.leave_chain();
  if (outcome.session && is_to_be_applied()) {
    if (auto applied = apply_kept(run, outcome, keeper.has_clashed()); !applied)
      outcome.error = within("the changes are kept for `sandtrap apply`", applied.error()).value();
  }
  watch.conclude();
}

}  // namespace sandtrap
