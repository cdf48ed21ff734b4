#include "changes/apply.hpp"

#include <set>

#include "changes/host_writer.hpp"
#include "changes/journal.hpp"
#include "sys/file.hpp"

namespace sandtrap {
namespace {

struct Obstacles {
  Strings locks;
  Strings blocked;
  Strings conflicts;
  Strings objections;

  void add(const std::string& path, const Change& change) {
    const std::string& detail = change.conflict_detail;
    const std::string conflict = detail.empty() ? path : formatted("{} ({})", path, detail);
    if (change.conflicts && (conflicts.empty() || conflicts.back() != conflict))
      conflicts.push_back(conflict);
    if (!change.objection.empty())
      objections.push_back(formatted("{} ({})", path, change.objection));
  }
};

/// Git will rename its lock over the file, and one of the two writes would be lost.
Result<bool> is_locked_by_git(const Layer& layer, const Change& change) {
  if (!change.git_offset || change.git_role() == git::Role::object) return false;
  return TRY(status_beneath(layer.host.get(), change.path + ".lock")).has_value();
}

}  // namespace

std::string enumerate(const Strings& items) {
  constexpr std::size_t kMostNamed = 5;
  if (items.size() <= kMostNamed) return join(items, ", ");
  return formatted("{} and {} more", join(std::span(items).first(kMostNamed), ", "),
                   items.size() - kMostNamed);
}

Result<> recover(const Layer& layer, int journals) {
  const auto journal = TRY(Journal::load(journals, layer.tree));
  if (!journal) return {};
  std::set<std::string> directories;
  for (const auto& [path, entry] : journal->entries) {
    for (std::string above = path; above != ".";) directories.insert(above = directory_part(above));
  }
  for (const std::string& path : directories) {
    const auto directory = sys::open_beneath(layer.host.get(), path, O_RDONLY | O_DIRECTORY);
    if (!directory) continue;
    for (const std::string& name : TRY(sys::list_directory(directory->get()))) {
      if (name.starts_with(journal->token)) ::unlinkat(directory->get(), name.c_str(), 0);
    }
  }
  return {};
}

Result<> check_allowed(const ScannedLayers& layers, int journals, ApplyOptions options) {
  Obstacles found;
  for (const ScannedLayer& each : layers) {
    const auto interrupted = TRY(Journal::load(journals, each.layer.tree));
    for (const Change& change : each.scan.changes) {
      if (TRY(is_locked_by_git(each.layer, change)))
        found.locks.push_back(each.shown_path(change.path) + ".lock");
      if (change.is_blocked) found.blocked.push_back(each.shown_path(change.path));
      if (!interrupted || !interrupted->covers(change))
        found.add(each.shown_path(change.path), change);
    }
  }
  if (!found.locks.empty()) {
    return fail(ErrorCode::conflict,
                formatted("git is at work on the host: it holds {}", enumerate(found.locks)),
                "try again once git has finished; if no git is running, remove the lock");
  }
  if (!found.blocked.empty()) {
    return fail(ErrorCode::conflict,
                formatted("a file would replace a directory in which the host has other files: {}",
                          enumerate(found.blocked)),
                "move that directory away; not even --force removes what the sandbox never saw");
  }
  if (!found.conflicts.empty() && !options.force)
    return changed_on_host(enumerate(found.conflicts));
  if (found.objections.empty() || options.trust) return {};
  return fail(
      ErrorCode::needs_trust, formatted("held for review: {}", enumerate(found.objections)),
      "read them in `sandtrap diff`; --trust applies them, and naming paths applies only those");
}

Result<> apply_changes(ScannedLayers& layers, int journals, const Progress& progress) {
  Strings tokens;
  for (const auto& [layer, scan] : layers) {
    const Journal journal = TRY(Journal::of(scan.changes));
    const auto stored = journal.store(journals, layer.tree);
    // Applying may be the only way to free that disk. Without a journal, finishing an interrupted
    // application takes the same flags again, and that is all.
    if (!stored && !sys::is_for_lack_of_room(stored.error())) return stored;
    tokens.push_back(journal.token);
  }
  for (std::size_t index = 0; index < layers.size(); ++index) {
    auto& [layer, scan] = layers[index];
    TRY(write_to_host(layer, scan.changes, tokens[index], progress));
    for (const auto& [prefix, reversal] : scan.reversal) {
      RefEdits& edits = layer.ref_edits[prefix];
      edits = {{}, {}, edits.fingerprint};
    }
  }
  return {};
}

void close_journals(const ScannedLayers& layers, int journals) {
  for (const ScannedLayer& each : layers) Journal::remove(journals, each.layer.tree);
}

}  // namespace sandtrap
