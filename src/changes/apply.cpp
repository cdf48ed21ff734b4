#include "changes/apply.hpp"

#include <sys/resource.h>

#include <cstdio>
#include <ranges>
#include <set>

#include "changes/journal.hpp"
#include "sys/copy.hpp"
#include "sys/file.hpp"
#include "sys/pending_file.hpp"

namespace sandtrap {
namespace {

/// So many files are written in full before any is put in place, each holding descriptors.
std::size_t batch_size() {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::clamp<std::size_t>(descriptors.rlim_cur / 4, 1, 256);
}

std::string enumerate(const Strings& items) {
  constexpr std::size_t kMostNamed = 5;
  if (items.size() <= kMostNamed) return join(items, ", ");
  return formatted("{} and {} more", join(std::span(items).first(kMostNamed), ", "),
                   items.size() - kMostNamed);
}

Failure changed_on_host(const Strings& paths) {
  return fail(ErrorCode::conflict, formatted("changed on the host too: {}", enumerate(paths)),
              "`sandtrap diff` shows what would be lost; --force applies anyway, and naming paths "
              "applies only those");
}

Result<> check_allowed(const Application& application, const Changes& changes) {
  const auto interrupted = TRY(Journal::load(application.journal_directory));
  Strings conflicts;
  Strings objections;
  for (const Change& change : changes) {
    if (interrupted && interrupted->covers(change)) continue;
    if (change.conflicts && (conflicts.empty() || conflicts.back() != change.path)) {
      conflicts.push_back(change.path);
    }
    if (const auto reason = application.rules.objection_to(application.layer, change)) {
      objections.push_back(formatted("{} ({})", change.path, *reason));
    }
  }
  if (!conflicts.empty() && !application.options.force) return changed_on_host(conflicts);
  if (objections.empty() || application.options.trust) return {};
  return fail(
      ErrorCode::needs_trust, formatted("held for review: {}", enumerate(objections)),
      "read them in `sandtrap diff`; --trust applies them, and naming paths applies only those");
}

class Applier {
 public:
  Applier(const Application& application, std::string token)
      : application_(application), layer_(application.layer), token_(std::move(token)) {}

  Result<> run(const Changes& changes) {
    std::vector<const Change*> files;
    for (const Change& change : changes) {
      if (change.after && !change.is_directory()) files.push_back(&change);
    }
    // Writing comes first, so that a disk that is too full mostly stops it with nothing changed.
    const std::size_t size = batch_size();
    for (std::size_t first = 0; first == 0 || first < files.size(); first += size) {
      std::vector<Staged> staged =
          TRY(stage_all(std::span(files).subspan(first, std::min(size, files.size() - first))));
      if (first == 0) TRY(reshape(changes));
      for (Staged& file : staged) TRY(at(*file.change, commit(file)));
    }

    for (const Change& change : std::views::reverse(changes)) {
      if (change.after && change.is_directory())
        TRY(at(change, set_directory_mode(change, *change.after)));
    }
    return {};
  }

 private:
  struct Staged {
    const Change* change;
    std::optional<sys::PendingFile> file;
    std::string link_target;
  };

  static Result<> at(const Change& change, Result<> done) {
    if (done || done.error().code == ErrorCode::conflict) return done;
    done.error().code = ErrorCode::io_error;
    done.error().hint = "no file is half written; mend the cause and apply again to finish";
    return within(change.path, done.error());
  }

  std::string next_temporary_name() { return formatted("{}-{}", token_, names_used_++); }

  [[nodiscard]] Result<Fd> deepest_existing_parent(std::string path) const {
    for (;; path = directory_part(path)) {
      auto parent = open_parent(layer_.host.get(), path);
      if (parent || directory_part(path) == ".") return parent;
    }
  }

  /// A file keeps its owner, and what root makes belongs to the directory's.
  static void set_owner(const Change& change, int directory, int at, const std::string& name) {
    const auto model =
        change.before ? *change.before : sys::status_of(directory).value_or(sys::FileStatus{});
    if (change.before || ::geteuid() == 0) {
      std::ignore = ::fchownat(at, name.c_str(), model.st_uid, model.st_gid,
                               AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW);
    }
  }

  Result<> stage(const Change& change, std::vector<Staged>& staged) {
    const Fd source = TRY(open_parent(layer_.files.get(), change.path));
    const std::string name = name_part(change.path);
    const sys::FileStatus after = change.after.value_or(sys::FileStatus{});
    Staged next{&change, std::nullopt, ""};
    if (S_ISLNK(after.st_mode)) {
      next.link_target = TRY(sys::read_link(source.get(), name));
    } else {
      const Fd directory = TRY(deepest_existing_parent(change.path));
      const int file =
          next.file
              .emplace(TRY(sys::PendingFile::create(directory.get(), 0, next_temporary_name())))
              .fd();
      TRY(sys::copy_content(TRY(sys::open_regular(source.get(), name)).get(), file));
      set_owner(change, directory.get(), file, "");
      TRY(checked(::fchmod(file, after.st_mode & ACCESSPERMS), "set the mode"));
      const std::array times{after.st_atim, after.st_mtim};
      TRY(checked(::futimens(file, times.data()), "set the times"));
      ::sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    // What was checked must be what is applied, and a session may be running.
    if (sys::changed_at(TRY(sys::status_at(source.get(), name))) != sys::changed_at(after) ||
        (!next.file && application_.rules.leads_out(change.path, next.link_target) &&
         !application_.rules.objection_to(layer_, change))) {
      return fail(ErrorCode::io_error, "a running command has just changed it");
    }
    application_.progress(Bytes{static_cast<std::uint64_t>(after.st_size)});
    staged.push_back(std::move(next));
    return {};
  }

  Result<std::vector<Staged>> stage_all(std::span<const Change* const> batch) {
    std::vector<Staged> staged;
    for (const Change* change : batch) TRY(at(*change, stage(*change, staged)));
    for (const Staged& each : staged) {
      if (each.file && ::fdatasync(each.file->fd()) != 0)
        TRY(at(*each.change, fail_with_errno(errno, "write")));
    }
    return staged;
  }

  /// The directory of a change, once its entry there is seen to be as the scan found it.
  [[nodiscard]] Result<Fd> open_place(const Change& change) const {
    Fd parent = TRY(open_parent(layer_.host.get(), change.path));
    const auto now = TRY(sys::status_if_present(parent.get(), name_part(change.path)));
    if (!sys::Stamp::of(change.before).matches(now)) return changed_on_host({change.path});
    return parent;
  }

  Result<> reshape(const Changes& changes) {
    for (const Change& change : changes) {
      if (!change.after) TRY(at(change, remove(change)));
      if (!change.before && change.is_directory()) TRY(at(change, add_directory(change)));
    }
    return {};
  }

  Result<> remove(const Change& change) {
    const Fd parent = TRY(open_place(change));
    const int flags = change.is_directory() ? AT_REMOVEDIR : 0;
    // What is hidden stays, and its directory with it.
    if (::unlinkat(parent.get(), name_part(change.path).c_str(), flags) != 0 &&
        errno != ENOTEMPTY) {
      return fail_with_errno(errno, "remove it");
    }
    layer_.manifest.entries[change.path] = {};
    return {};
  }

  Result<> add_directory(const Change& change) {
    const Fd parent = TRY(open_place(change));
    const Fd made = TRY(sys::create_directory(parent.get(), name_part(change.path), S_IRWXU));
    set_owner(change, parent.get(), made.get(), "");
    layer_.manifest.entries[change.path] = {sys::Stamp::of(TRY(sys::status_of(made.get())))};
    return {};
  }

  Result<> set_directory_mode(const Change& change, const sys::FileStatus& after) {
    const Fd directory =
        TRY(sys::open_beneath(layer_.host.get(), change.path, O_RDONLY | O_DIRECTORY));
    const sys::FileStatus model =
        change.before ? *change.before : TRY(sys::status_at(directory.get(), ".."));
    const mode_t mode = (after.st_mode & (ACCESSPERMS | S_ISVTX)) | (model.st_mode & S_ISGID);
    TRY(checked(::fchmod(directory.get(), mode), "set the mode"));
    layer_.manifest.entries[change.path] = {sys::Stamp::of(TRY(sys::status_of(directory.get())))};
    return {};
  }

  Result<> commit(Staged& staged) {
    const Change& change = *staged.change;
    const std::string name = name_part(change.path);
    const Fd parent = TRY(open_place(change));
    if (staged.file) {
      TRY(staged.file->commit(parent.get(), name));
    } else {
      const std::string temporary = next_temporary_name();
      TRY(checked(::symlinkat(staged.link_target.c_str(), parent.get(), temporary.c_str()),
                  "make the link"));
      set_owner(change, parent.get(), parent.get(), temporary);
      TRY(checked(::renameat(parent.get(), temporary.c_str(), parent.get(), name.c_str()),
                  "make the link"));
    }
    layer_.manifest.entries[change.path] = {
        .host = sys::Stamp::of(TRY(sys::status_at(parent.get(), name))),
        .agreed = sys::changed_at(change.after.value_or(sys::FileStatus{}))};
    return {};
  }

  const Application& application_;
  Layer& layer_;
  std::string token_;
  std::size_t names_used_ = 0;
};

}  // namespace

Result<> recover(Layer& layer, int journal_directory) {
  const auto journal = TRY(Journal::load(journal_directory));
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

Result<> apply_changes(const Application& application, const Changes& changes) {
  TRY(check_allowed(application, changes));
  const Journal journal = TRY(Journal::of(changes));
  TRY(journal.store(application.journal_directory));
  return Applier(application, journal.token).run(changes);
}

void close_journal(int journal_directory) { Journal::remove(journal_directory); }

}  // namespace sandtrap
