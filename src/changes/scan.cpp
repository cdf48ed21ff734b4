#include "changes/scan.hpp"

#include <sys/xattr.h>

#include <set>

#include "changes/compare.hpp"
#include "changes/git_files.hpp"
#include "sys/file.hpp"
#include "sys/tree.hpp"

namespace sandtrap {
namespace {

using Status = std::optional<sys::FileStatus>;
using Base = sys::Manifest::Entry;

bool is_directory(const Status& status) { return status && S_ISDIR(status->st_mode); }

bool same_permissions(mode_t left, mode_t right) {
  return ((left ^ right) & (ACCESSPERMS | S_ISVTX)) == 0;
}

bool is_beneath(std::string_view path, std::string_view directory) {
  return path.starts_with(directory) &&
         (path.size() == directory.size() || path[directory.size()] == '/');
}

/// One directory, on both sides. A side that lacks it has -1.
struct Level {
  int layer;
  int host;
  std::string prefix;
  int depth;
  bool hides_host;   ///< What the layer lacks is deleted.
  bool is_complete;  ///< What the manifest lacks was not on the host.
  bool is_ignored;
  bool was_swapped = false;  ///< The host may have put another directory here during the command.
};

/// One name in it.
struct Item {
  const Level& level;
  const std::string& name;
  std::string path;
  Status before;
  Status after;
  bool is_ignored;
};

class Scanner {
 public:
  enum class Goal { list, record };

  Scanner(Layer& layer, Goal goal)
      : layer_(layer),
        goal_(goal),
        is_overlay_(layer.manifest.form == sys::Manifest::Form::overlay) {}

  Result<Changes> run() {
    TRY(visit_directory(
        {layer_.files.get(), layer_.host.get(), "", 0, false, !is_overlay_, false}));
    return std::move(changes_);
  }

  [[nodiscard]] bool has_recorded() const { return has_recorded_; }

 private:
  /// File times lag behind the clock by up to a tick.
  [[nodiscard]] bool may_be_recent(const sys::FileStatus& status) const {
    constexpr sys::FileTime kLongestTick = 20'000'000;
    return sys::changed_at(status) >= layer_.manifest.since - kLongestTick;
  }

  /// A change of its entries moves both times. A rename or a chmod moves only one.
  [[nodiscard]] bool was_moved_or_chmodded(const Status& host) const {
    return is_directory(host) && sys::changed_at(*host) >= layer_.manifest.since &&
           sys::changed_at(*host) != sys::Stamp::of(host).modified;
  }

  Result<> visit_directory(const Level& level) {
    if (level.depth > sys::kDeepestWalk)
      return fail_with_errno(ENAMETOOLONG, "enter " + level.prefix);
    std::set<std::string> names;
    const auto add = [&](const Strings& more) { names.insert(more.begin(), more.end()); };
    if (level.layer >= 0) add(TRY(sys::list_directory(level.layer)));
    if (level.host >= 0 && level.hides_host) add(TRY(sys::list_directory(level.host)));
    if (!is_overlay_) add(layer_.manifest.names_under(level.prefix));
    for (const std::string& name : names) {
      std::string path = level.prefix + name;
      const bool ignored = level.is_ignored || layer_.exclusions.is_ignored(path);
      if (layer_.exclusions.is_hidden(path) || (ignored && level.layer >= 0)) continue;
      Item item{level,
                name,
                std::move(path),
                TRY(sys::status_if_present(level.host, name)),
                TRY(sys::status_if_present(level.layer, name)),
                ignored};
      TRY(visit(item));
    }
    return {};
  }

  Result<> visit(Item& item) {
    const bool is_new = layer_.manifest.find(item.path) == nullptr;
    Base& base = base_of(item);
    if (item.after && !is_directory(item.after) && base.agreed == sys::changed_at(*item.after))
      return {};
    if (item.after && !S_ISDIR(item.after->st_mode) && !S_ISREG(item.after->st_mode) &&
        !S_ISLNK(item.after->st_mode)) {
      const bool same_kind =
          item.before && ((item.before->st_mode ^ item.after->st_mode) & S_IFMT) == 0;
      if (same_kind && !is_whiteout(*item.after)) return {};
      item.after.reset();
    }
    if (is_directory(item.after)) return visit_kept_directory(item, base);
    // It came to the host after the layer had none, and no deletion was meant for it.
    if (!item.after && !base.host.exists() && item.level.layer >= 0) return {};
    if (is_directory(item.before)) {
      TRY(visit_deleted_directory(item, base));
    } else if (item.before && item.after &&
               (is_new || goal_ == Goal::list || may_be_recent(*item.after)) &&
               TRY(is_unchanged(item))) {
      base = {.host = sys::Stamp::of(item.before), .agreed = sys::changed_at(*item.after)};
      has_recorded_ = true;
      return {};
    }
    const Status before = is_directory(item.before) ? std::nullopt : item.before;
    if (before || item.after) note(item, before, item.after, conflicts(item, base));
    return {};
  }

  Base& base_of(const Item& item) {
    const auto [place, is_new] = layer_.manifest.entries.try_emplace(item.path);
    has_recorded_ = has_recorded_ || is_new;
    if (is_new && !item.level.is_complete) {
      place->second.host = sys::Stamp::of(item.before);
      place->second.is_stale = has_changed_under_it(item);
    }
    return place->second;
  }

  [[nodiscard]] bool has_changed_under_it(const Item& item) const {
    const sys::FileTime since = layer_.manifest.since;
    if (is_directory(item.before)) return was_moved_or_chmodded(item.before);
    if (item.before) return item.level.was_swapped || sys::changed_at(*item.before) >= since;
    const auto directory = sys::status_of(item.level.host);
    if (!directory || sys::changed_at(*directory) < since) return false;
    // Overlayfs marks what it has copied up, so the host had a file here or where it was moved
    // from.
    const auto file = sys::open_regular(item.level.layer, item.name);
    return file && ::fgetxattr(file->get(), "user.overlay.origin", nullptr, 0) >= 0;
  }

  static bool conflicts(const Item& item, const Base& base) {
    return !item.is_ignored && (base.is_stale || !base.host.matches(item.before));
  }

  static Result<bool> is_unchanged(const Item& item) {
    const Level& level = item.level;
    if (!item.before || !item.after) return false;
    if (TRY(same_entry(level.host, *item.before, level.layer, *item.after, item.name))) return true;
    if (path_in_git_directory(item.path) != "index") return false;
    constexpr std::size_t kLargestIndex = 32U << 20U;
    const auto read = [&](int directory) {
      const auto file = sys::open_regular(directory, item.name);
      return file ? sys::read_up_to(file->get(), kLargestIndex).value_or("") : "";
    };
    return same_git_index(read(level.host), read(level.layer));
  }

  /// Returns whether a listed change lies beneath.
  Result<bool> descend(const Item& item, Base& base) {
    const auto open = [&](int directory, const Status& status) {
      return is_directory(status) ? sys::open_at(directory, item.name, sys::kOpenDirectory) : Fd();
    };
    const Level& above = item.level;
    const Fd layer = TRY(open(above.layer, item.after));
    const Fd host = TRY(open(above.host, item.before));
    const bool hides_host = above.hides_host || !layer || (is_overlay_ && is_opaque(layer.get()));
    const std::size_t first = changes_.size();
    if (host || goal_ == Goal::list) {
      TRY(visit_directory({layer.get(), host.get(), item.path + '/', above.depth + 1, hides_host,
                           above.is_complete || base.is_complete, item.is_ignored,
                           above.was_swapped || was_moved_or_chmodded(item.before)}));
    }
    base.is_complete = base.is_complete || hides_host || !host;
    return std::ranges::any_of(std::span(changes_).subspan(first), &Change::is_listed);
  }

  Result<> visit_deleted_directory(const Item& item, Base& base) {
    const bool is_implied = TRY(descend(item, base));
    note(item, item.before, std::nullopt, conflicts(item, base));
    if (is_implied) changes_.back().is_listed = false;
    return {};
  }

  Result<> visit_kept_directory(const Item& item, Base& base) {
    const mode_t mode = item.after.value_or(sys::FileStatus{}).st_mode;
    if (item.before && is_directory(item.before)) {
      const bool has_new_mode =
          !same_permissions(mode, item.before->st_mode) &&
          !(base.host.is_directory() && same_permissions(mode, base.host.mode));
      const bool host_has_too =
          base.host.is_directory() && !same_permissions(item.before->st_mode, base.host.mode);
      if (has_new_mode) note(item, item.before, item.after, base.is_stale || host_has_too);
      TRY(descend(item, base));
      return {};
    }
    const std::size_t first = changes_.size();
    if (item.before) note(item, item.before, std::nullopt, conflicts(item, base));
    note(item, std::nullopt, item.after, conflicts(item, base));
    const std::size_t own = changes_.size() - 1;
    if (TRY(descend(item, base))) {
      changes_[own].is_listed = false;
    } else if (base.host.is_directory() || layer_.exclusions.leads_to_mount(item.path)) {
      // The host took it away, or sandtrap made it.
      changes_.resize(first);
    }
    return {};
  }

  void note(const Item& item, const Status& before, const Status& after, bool is_conflict) {
    changes_.push_back({item.path, before, after, is_conflict, !item.is_ignored});
  }

  Layer& layer_;
  Goal goal_;
  bool is_overlay_;
  Changes changes_;
  bool has_recorded_ = false;
};

}  // namespace

Result<Changes> scan(Layer& layer) { return Scanner(layer, Scanner::Goal::list).run(); }

Result<bool> record_bases(Layer& layer) {
  Scanner scanner(layer, Scanner::Goal::record);
  TRY(scanner.run());
  return scanner.has_recorded();
}

Changes select(const Changes& changes, const Strings& paths) {
  const auto is_named = [&](const Change& change) {
    return std::ranges::any_of(paths, [&](const std::string& path) {
      return path.empty() || is_beneath(change.path, path);
    });
  };
  std::set<std::string> needed;
  for (const Change& change : changes) {
    if (!change.after || !is_named(change)) continue;
    for (std::string above = change.path; (above = directory_part(above)) != ".";)
      needed.insert(above);
  }
  Changes selected;
  std::ranges::copy_if(changes, std::back_inserter(selected), [&](const Change& change) {
    return is_named(change) ||
           (change.kind() != ChangeKind::modified && needed.contains(change.path));
  });
  return selected;
}

}  // namespace sandtrap
