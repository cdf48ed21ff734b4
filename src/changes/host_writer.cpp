#include "changes/host_writer.hpp"

#include <sys/resource.h>

#include <cstdio>
#include <ranges>
#include <set>

#include "sys/copy.hpp"
#include "sys/file.hpp"
#include "sys/pending_file.hpp"

namespace sandtrap {
namespace {

/// Syncing a whole file system is much quicker than syncing many files, but it also waits for
/// whatever else is being written there.
constexpr std::size_t kMostSyncedSingly = 32;

/// So many files are written in full before any is put in place, each holding descriptors.
std::size_t batch_size() {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  const rlimit raised{descriptors.rlim_max, descriptors.rlim_max};
  if (::setrlimit(RLIMIT_NOFILE, &raised) == 0) descriptors = raised;
  return std::clamp<std::size_t>(descriptors.rlim_cur / 4, 1, 4096);
}

class HostWriter {
 public:
  HostWriter(Layer& layer, const std::string& token, const Progress& progress)
      : layer_(layer),
        token_(token),
        progress_(progress),
        sources_(layer.files.get()),
        targets_(layer.host.get()) {}

  Result<> run(const Changes& changes) {
    std::vector<const Change*> files;
    for (const Change& change : changes) {
      if (change.writes_a_file()) files.push_back(&change);
    }
    syncs_singly_ = changes.size() <= kMostSyncedSingly;
    // Writing comes first, so that a disk that is too full mostly stops it with nothing changed.
    const std::size_t size = batch_size();
    for (std::size_t first = 0; first == 0 || first < files.size(); first += size) {
      std::vector<Staged> staged =
          TRY(stage_all(std::span(files).subspan(first, std::min(size, files.size() - first))));
      if (first == 0) TRY(reshape(changes));
      for (Staged& file : staged) TRY(at(*file.change, commit(file)));
    }
    for (const Change& change : std::views::reverse(changes)) {
      if (change.after && change.is_directory()) TRY(at(change, set_directory_mode(change)));
    }
    return sync_names(changes);
  }

 private:
  struct Staged {
    const Change* change;
    std::optional<sys::PendingFile> file;  ///< Nothing for a link of either kind.
  };

  using Identity = std::pair<dev_t, ino_t>;

  static Identity identity_of(const Change& change) {
    return {change.after->st_dev, change.after->st_ino};
  }

  [[nodiscard]] Result<> at(const Change& change, Result<> done) const {
    if (done || done.error().code == ErrorCode::conflict) return done;
    done.error().code = ErrorCode::io_error;
    done.error().hint = "no file is half written; mend the cause and apply again to finish";
    return within(layer_.tree.shown_prefix + change.path, done.error());
  }

  std::string next_temporary_name() { return formatted("{}-{}", token_, names_used_++); }

  Result<int> deepest_existing_parent(std::string path) {
    for (;; path = directory_part(path)) {
      auto parent = targets_.parent_of(path);
      if (parent || directory_part(path) == ".") return parent;
    }
  }

  /// A file keeps its owner, and what root makes belongs to the directory's.
  void set_owner(const Change& change, int directory, int at, const std::string& name) const {
    if (!change.before && !is_root_) return;
    const auto model =
        change.before ? *change.before : sys::status_of(directory).value_or(sys::FileStatus{});
    std::ignore = ::fchownat(at, name.c_str(), model.st_uid, model.st_gid,
                             AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW);
  }

  Result<> copy_from_layer(const Change& change, int file) {
    const Fd source =
        TRY(sys::open_regular(TRY(sources_.parent_of(change.path)), name_part(change.path)));
    TRY(sys::copy_content(source.get(), file, [this](Bytes more) {
      progress_(more);
      return Result<>();
    }));
    // What was checked must be what is applied, and a session may be running.
    if (sys::changed_at(TRY(sys::status_of(source.get()))) != sys::changed_at(*change.after))
      return fail(ErrorCode::io_error, "a running command has just changed it");
    return {};
  }

  Result<> write(Staged& staged) {
    const Change& change = *staged.change;
    const int directory = TRY(deepest_existing_parent(change.path));
    auto pending = sys::PendingFile::create(directory, 0, next_temporary_name());
    // That error is about a temporary name, which would mean nothing to the reader.
    if (!pending) return fail_with_errno(pending.error().errno_value, "write to its directory");
    const int file = staged.file.emplace(std::move(*pending)).fd();
    TRY(change.content ? sys::write_all(file, *change.content) : copy_from_layer(change, file));
    set_owner(change, directory, file, "");
    TRY(checked(::fchmod(file, change.after->st_mode & ACCESSPERMS), "set the mode"));
    const std::array times{change.after->st_mtim, change.after->st_mtim};
    TRY(checked(::futimens(file, times.data()), "set the times"));
    if (syncs_singly_) ::sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
    return {};
  }

  /// No file gets its name before its bytes are on the disk.
  Result<> sync_contents(std::span<const Staged> batch) const {
    std::set<dev_t> synced;
    for (const auto& [change, file] : batch) {
      if (!file) continue;
      const bool is_due =
          syncs_singly_ || synced.insert(TRY(sys::status_of(file->fd())).st_dev).second;
      if (is_due && (syncs_singly_ ? ::fdatasync(file->fd()) : ::syncfs(file->fd())) != 0)
        return at(*change, fail_with_errno(errno, "write"));
    }
    return {};
  }

  Result<std::vector<Staged>> stage_all(std::span<const Change* const> batch) {
    std::vector<Staged> staged;
    for (const Change* change : batch) {
      staged.push_back({change, std::nullopt});
      const bool is_further_name = !change->content && change->after->st_nlink > 1 &&
                                   !first_names_.try_emplace(identity_of(*change), change).second;
      if (!change->writes_a_link() && !is_further_name) TRY(at(*change, write(staged.back())));
    }
    TRY(sync_contents(staged));
    return staged;
  }

  /// The layer may go once this returns, so a loss of power must not take the new names.
  Result<> sync_names(const Changes& changes) {
    if (!syncs_singly_) return ensure(::syncfs(layer_.host.get()), "write the changes");
    std::set<std::string> synced;
    for (const Change& change : changes) {
      if (!synced.insert(directory_part(change.path)).second) continue;
      if (const auto parent = targets_.parent_of(change.path)) ::fsync(*parent);
    }
    return {};
  }

  /// The directory of a change, once its entry there is seen to be as the scan found it.
  Result<int> open_place(const Change& change) {
    const int parent = TRY(targets_.parent_of(change.path));
    const auto now = TRY(sys::status_if_present(parent, name_part(change.path)));
    if (!sys::Stamp::of(change.before).matches(now))
      return changed_on_host(layer_.tree.shown_prefix + change.path);
    return parent;
  }

  Result<> reshape(const Changes& changes) {
    for (const Change& change : changes) {
      if (!change.after) TRY(at(change, remove(change)));
      if (!change.before && change.is_directory()) TRY(at(change, add_directory(change)));
    }
    return {};
  }

  void record(const Change& change, const std::optional<sys::FileStatus>& on_host) {
    if (change.is_ref_edit()) return;
    sys::Manifest::Entry& entry = layer_.manifest.entries[change.path];
    entry = {.host = sys::Stamp::of(on_host),
             .is_complete = entry.is_complete,
             .agreed = change.writes_a_file() ? sys::changed_at(*change.after) : 0};
  }

  Result<> remove(const Change& change) {
    const int flags = change.is_directory() ? AT_REMOVEDIR : 0;
    // What the host has put there just now stays, and its directory with it.
    if (::unlinkat(TRY(open_place(change)), name_part(change.path).c_str(), flags) != 0 &&
        errno != ENOTEMPTY) {
      return fail_with_errno(errno, "remove it");
    }
    if (change.is_directory()) targets_.forget();
    record(change, std::nullopt);
    return {};
  }

  static mode_t mode_of_directory(const Change& change, const sys::FileStatus& model) {
    return (change.after->st_mode & (ACCESSPERMS | S_ISVTX)) | (model.st_mode & S_ISGID);
  }

  Result<> add_directory(const Change& change) {
    const int parent = TRY(open_place(change));
    // Its own mode at once, where that allows writing: another run may be looking at it.
    const mode_t mode = mode_of_directory(change, TRY(sys::status_of(parent))) | S_IRWXU;
    const Fd made = TRY(sys::create_directory(parent, name_part(change.path), mode));
    set_owner(change, parent, made.get(), "");
    record(change, TRY(sys::status_of(made.get())));
    return {};
  }

  Result<> set_directory_mode(const Change& change) {
    if (!change.before && (change.after->st_mode & S_IRWXU) == S_IRWXU) return {};
    const Fd directory =
        TRY(sys::open_beneath(layer_.host.get(), change.path, O_RDONLY | O_DIRECTORY));
    const mode_t mode = mode_of_directory(change, TRY(sys::status_of(directory.get())));
    TRY(checked(::fchmod(directory.get(), mode), "set the mode"));
    record(change, TRY(sys::status_of(directory.get())));
    return {};
  }

  Result<> make_link(const Change& change, int parent, const std::string& temporary) const {
    if (!change.writes_a_link()) {
      const std::string& first = first_names_.at(identity_of(change))->path;
      const Fd from = TRY(open_parent(layer_.host.get(), first));
      return ensure(::linkat(from.get(), name_part(first).c_str(), parent, temporary.c_str(), 0),
                    "make the link");
    }
    TRY(checked(::symlinkat(change.content.value_or("").c_str(), parent, temporary.c_str()),
                "make the link"));
    set_owner(change, parent, parent, temporary);
    return sys::copy_times(*change.after, parent, temporary);
  }

  Result<> commit(Staged& staged) {
    const Change& change = *staged.change;
    const std::string name = name_part(change.path);
    const int parent = TRY(open_place(change));
    if (staged.file) {
      TRY(staged.file->commit(parent, name));
    } else {
      const std::string temporary = next_temporary_name();
      const auto linked = make_link(change, parent, temporary);
      // Not every file system has hard links.
      if (!linked && !change.writes_a_link()) {
        TRY(write(staged));
        TRY(checked(::fdatasync(staged.file->fd()), "write"));
        return commit(staged);
      }
      TRY(Result<>(linked));
      TRY(checked(::renameat(parent, temporary.c_str(), parent, name.c_str()), "make the link"));
    }
    record(change, TRY(sys::status_at(parent, name)));
    return {};
  }

  Layer& layer_;
  const std::string& token_;
  const Progress& progress_;
  ParentCache sources_;
  ParentCache targets_;
  std::map<Identity, const Change*> first_names_;
  std::size_t names_used_ = 0;
  bool syncs_singly_ = true;
  bool is_root_ = ::geteuid() == 0;
};

}  // namespace

Failure changed_on_host(std::string_view paths) {
  return Failure(
      Error(ErrorCode::conflict, formatted("changed on the host too: {}", paths),
            "`sandtrap diff` shows what would be lost; --force applies anyway, and naming paths "
            "applies only those",
            0, kConflictSubject));
}

Result<> write_to_host(Layer& layer, const Changes& changes, const std::string& token,
                       const Progress& progress) {
  return HostWriter(layer, token, progress).run(changes);
}

}  // namespace sandtrap
