#include "app/review.hpp"

#include "changes/scan.hpp"
#include "confine/identity.hpp"
#include "host/workspace.hpp"
#include "session/keeper_link.hpp"
#include "sys/lookup.hpp"

namespace sandtrap {
namespace {

Result<TrustRules> trust_rules_for(const Caller& caller, const SessionInfo& info) {
  std::vector<HostPath> own_files = info.own_files;
  for (const OwnDirectory which : kOwnDirectories) {
    if (auto path = caller.own_directory(which)) own_files.push_back(std::move(*path));
  }
  const Homes homes = TRY(sys::conclusively([&] { return Result<Homes>(Homes(caller)); }));
  return TrustRules{info.workspace, own_files, info.workspace && homes.is_home(*info.workspace)};
}

Result<Strings> relative_to_workspace(const Caller& caller, const SessionInfo& info,
                                      const Strings& paths) {
  const HostPath root = info.workspace.value_or(HostPath("/workspace"));
  const HostPath base = root.contains(caller.directory) ? caller.directory : root;
  Strings relative;
  for (const std::string& typed : paths) {
    if (typed.empty())
      return fail(ErrorCode::invalid_path, "the path is empty", "name none in order to take all");
    const HostPath path = base / typed;
    if (!root.contains(path)) {
      return fail(ErrorCode::invalid_path, formatted("{} is outside the workspace {}", path, root),
                  "name a path as `sandtrap diff --stat` lists it");
    }
    relative.push_back(path.relative_to(root));
  }
  return relative;
}

Result<> require_layer(const Session& session) {
  if (session.info().has_layer()) return {};
  return fail(ErrorCode::usage,
              formatted("the session {} keeps no changes: its workspace mode is {}", session.name(),
                        name_of(session.info().policy.workspace_mode)),
              "its commands see the host's directory itself");
}

Result<> refuse_misses(const Changes& changes, const Strings& paths) {
  for (const std::string& path : paths) {
    if (!path.empty() && select(changes, {path}).empty()) {
      return fail(ErrorCode::file_not_found, formatted("there is no change at {}", path),
                  "`sandtrap diff --stat` lists them");
    }
  }
  return {};
}

}  // namespace

Result<Review> Review::of(const Caller& caller, const Session& session, const Strings& paths) {
  TRY(require_layer(session));
  TrustRules rules = TRY(trust_rules_for(caller, session.info()));
  gain_access_to_own_files();
  Layer layer = TRY(session.open_layer());
  Changes changes = TRY(scan(layer));
  if (!paths.empty())
    changes = select(changes, TRY(relative_to_workspace(caller, session.info(), paths)));
  return Review{std::move(layer), std::move(rules), std::move(changes)};
}

Result<Changes> apply_session(const Caller& caller, const Session& session, const Strings& paths,
                              ApplyOptions options, const Progress& progress) {
  if (!session.info().workspace) {
    return fail(
        ErrorCode::usage,
        formatted("the session {} has no host directory to apply to", session.name()),
        "copy files out with `sandtrap fs get`, or export it and import that with --workspace");
  }
  // The next keeper drops what was applied from the layer, so that later edits on the host show.
  stop_keeper_if_idle(session);
  const Fd lock = TRY(session.lock_layer(true));
  Review review = TRY(Review::of(caller, session, paths));
  TRY(refuse_misses(review.changes, TRY(relative_to_workspace(caller, session.info(), paths))));
  TRY(recover(review.layer, session.fd()));
  TRY(apply_changes({review.layer, review.rules, session.fd(), options, progress}, review.changes));

  const bool is_spent = session.info().is_automatic && !session.has_keeper() &&
                        (paths.empty() || count_listed(TRY(scan(review.layer))) == 0);
  if (is_spent) {
    TRY(TRY(Registry::locate(caller)).remove(session.name()));
  } else {
    TRY(session.store(review.layer.manifest, sys::Durability::synced));
    close_journal(session.fd());
  }
  return std::move(review.changes);
}

}  // namespace sandtrap
