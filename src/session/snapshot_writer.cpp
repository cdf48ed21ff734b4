#include "base/json.hpp"
#include "plan/session.hpp"
#include "session/archive.hpp"
#include "session/database.hpp"
#include "session/snapshot.hpp"
#include "sys/file.hpp"
#include "sys/tree.hpp"

namespace sandtrap {
namespace {

Result<> add_entry(ArchiveWriter& archive, const std::string& path, const sys::WalkEntry& found) {
  const mode_t mode = found.status.st_mode & (S_IFMT | ACCESSPERMS | S_ISVTX);
  ArchiveEntry entry{path, mode, 0, found.status.st_mtim};
  if (S_ISLNK(mode)) entry.link_target = TRY(sys::read_link(found.directory, found.name));
  if (S_ISLNK(mode) || S_ISDIR(mode)) return archive.add(entry, -1);
  if (!S_ISREG(mode)) return {};
  const Fd file = TRY(sys::open_regular(found.directory, found.name));
  entry.size = TRY(sys::status_of(file.get())).st_size;
  return archive.add(entry, file.get());
}

Result<> add_tree(ArchiveWriter& archive, const SessionFiles& files, const std::string& name,
                  const SandboxPath& top, const Exclusions& exclusions) {
  const Fd directory = TRY(sys::open_in_root(files.root(), top, O_RDONLY | O_DIRECTORY));
  return sys::walk_tree(directory.get(), [&](const sys::WalkEntry& found) -> Result<bool> {
    if (files.is_mount_point(top / found.path) || exclusions.is_hidden(found.path)) return false;
    auto added = add_entry(archive, formatted("{}/{}", name, found.path), found);
    if (added || added.error().errno_value == ENOENT) return added.has_value();
    added.error().code = ErrorCode::io_error;
    return within((top / found.path).str(), added.error());
  });
}

Result<> add_records(ArchiveWriter& archive, const Database& database) {
  std::size_t count = 0;
  const auto add = [&](const char* kind, const Value::Table& record) {
    return archive.add_text(formatted("{}/{:08}.json", kind, count++), to_exact_json(record));
  };
  for (const std::string& key : TRY(database.keys(""))) {
    TRY(add(snapshot::kStore, {{"key", key}, {"value", TRY(database.get(key))}}));
  }
  return database.read_history(Database::Direction::oldest_first, [&](const HistoryEntry& entry) {
    if (entry.kind == "export" && !entry.ended) return Result<>();
    return add(snapshot::kHistory, {{"kind", entry.kind},
                                    {"words", entry.words},
                                    {"started", entry.started},
                                    {"ended", entry.ended},
                                    {"exit_code", entry.exit_code}});
  });
}

}  // namespace

Result<> write_snapshot(const Session& session, const SessionFiles& files, int sink,
                        const Progress& progress) {
  const Database database = TRY(Database::open(session, sys::Durability::lazy));
  ArchiveWriter archive = TRY(ArchiveWriter::open(sink, progress));
  const SandboxPath& workspace = files.sandbox().workspace.path;
  Strings left_out;
  for (const std::string& point : files.mount_points()) {
    const SandboxPath path(point);
    if (path != workspace && workspace.contains(path))
      left_out.push_back(path.relative_to(workspace));
  }
  TRY(archive.add_text(snapshot::kHeader, to_exact_json(Value::Table{{"format", snapshot::kFormat},
                                                                     {"left_out", left_out}})));

  TRY(add_tree(archive, files, stored::kWorkspace, workspace, session.exclusions()));
  if (workspace != SandboxPath("/tmp"))
    TRY(add_tree(archive, files, stored::kTmp, SandboxPath("/tmp"), {}));
  if (const SandboxPath& home = files.sandbox().home; home != workspace) {
    TRY(add_tree(archive, files, stored::kHome, home, {}));
  }
  TRY(add_tree(archive, files, stored::kPython, SandboxPath(fitted::kState), {}));
  TRY(database.in_transaction([&] { return add_records(archive, database); }));
  return archive.finish();
}

}  // namespace sandtrap
