#include "changes/saving.hpp"

#include <set>

#include "changes/tree_copy.hpp"

namespace sandtrap {
namespace {

class LayerSaver {
 public:
  LayerSaver(const Layer& source, int target, const sys::CopyObserver& observe)
      : source_(source),
        observe_(observe),
        copy_(
            source.files.get(), target, [this](Bytes more) { return report(more); }, false) {
    saved_.layer.tree = source.tree;
    saved_.layer.manifest = {sys::Manifest::Form::changes, source.manifest.since, {}};
  }

  Result<Saved> run(const Scan& scanned) && {
    saved_.omissions = scanned.omissions;
    for (const Change& change : scanned.changes) {
      TRY(report({}));
      save(change);
      if (interruption_) return Failure(*interruption_);
    }
    for (const std::string& path : scanned.fallbacks) {
      if (const auto status = TRY(status_beneath(source_.files.get(), path)))
        std::ignore = copy_.add(path, *status).map([&] { record(path); });
    }
    for (const auto& [prefix, edits] : source_.ref_edits) {
      if (!edits.empty() && !is_incomplete(prefix))
        saved_.layer.ref_edits[prefix] = {edits.refs, edits.logs, std::nullopt};
    }
    TRY(copy_.finish());
    saved_.size = copy_.size();
    return std::move(saved_);
  }

 private:
  Result<> report(Bytes more) {
    auto observed = observe_(more);
    if (!observed) interruption_ = observed.error();
    return observed;
  }

  [[nodiscard]] bool is_incomplete(const std::string& git_directory) const {
    return std::ranges::any_of(incomplete_, [&](const std::string& repository) {
      return git_directory.starts_with(repository);
    });
  }

  void save(const Change& change) {
    // Without all of their objects, refs and an index would damage the host's repository.
    if (change.is_git_data() && is_incomplete(change.git_directory())) return;
    if (const auto copied = copy(change); !copied) return omit(change, copied.error());
    if (change.is_listed) ++saved_.count;
  }

  Result<> copy(const Change& change) {
    if (change.is_ref_edit()) return {};
    TRY(change.after ? copy_.add(change.path, *change.after) : copy_.add_parents(change.path));
    record(change.path);
    return {};
  }

  void omit(const Change& change, const Error& error) {
    if (saved_.errno_value == 0) saved_.errno_value = error.errno_value;
    // A record without a file would be a deletion.
    saved_.layer.manifest.erase_tree(change.path);
    const std::string path =
        change.is_git_data() ? repository_around(source_, change) : change.path;
    if (change.is_git_data()) incomplete_.insert(path);
    if (change.is_listed) saved_.omissions.push_back({path, error.message});
  }

  void record(std::string path) {
    for (; path != "."; path = directory_part(path)) {
      const auto* base = source_.manifest.find(path);
      if (base == nullptr) continue;
      const sys::Manifest::Entry entry{base->host, base->is_stale, false, 0, base->checksum};
      if (!saved_.layer.manifest.entries.try_emplace(path, entry).second) return;
    }
  }

  const Layer& source_;
  const sys::CopyObserver& observe_;
  TreeCopy copy_;
  Saved saved_;
  std::set<std::string> incomplete_;
  std::optional<Error> interruption_;
};

}  // namespace

Result<Saved> save_changes(const Layer& source, const Scan& scanned, int target,
                           const sys::CopyObserver& observe) {
  return LayerSaver(source, target, observe).run(scanned);
}

}  // namespace sandtrap
