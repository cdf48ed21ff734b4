#include "changes/first_release.hpp"

#include <ranges>
#include <set>

#include "sys/file.hpp"

namespace sandtrap {
namespace {

/// From when on the layer's directory at `path` may have hidden the host's.
std::optional<sys::FileTime> hiding_since(const Layer& layer, const std::string& path,
                                          const sys::Manifest::Entry& entry) {
  if (!entry.host.is_directory()) return std::nullopt;
  const auto directory = sys::open_beneath(layer.files.get(), path, O_RDONLY | O_DIRECTORY);
  if (!directory) return std::nullopt;
  if (layer.is_overlay()) {
    return is_opaque(directory->get())
               ? std::optional(sys::born_at(directory->get()).value_or(layer.manifest.since))
               : std::nullopt;
  }
  // A kept run no longer says which directories were opaque, but it does say which ones the host
  // changed during the run.
  return entry.host.changed >= layer.manifest.since ? std::optional(layer.manifest.since)
                                                    : std::nullopt;
}

bool has_own_file(const Layer& layer, const std::string& path) {
  const auto status = status_beneath(layer.files.get(), path);
  return !status || *status;
}

void forget_newcomers(Layer& layer, const std::string& directory, sys::FileTime since) {
  auto& entries = layer.manifest.entries;
  const std::ranges::subrange beneath(entries.lower_bound(directory + '/'),
                                      entries.lower_bound(directory + char{'/' + 1}));
  std::set<std::string> with_seen_files;
  for (auto& [path, entry] : std::views::reverse(beneath)) {
    // What was applied is newer too, but it came from the layer.
    const bool is_newcomer = std::max(entry.host.changed, entry.host.modified) > since &&
                             entry.agreed == 0 && !with_seen_files.contains(path) &&
                             (layer.is_overlay() || entry.is_stale || entry.host.is_directory()) &&
                             !has_own_file(layer, path);
    if (is_newcomer) entry = {};
    if (entry.host.exists()) with_seen_files.insert(directory_part(path));
  }
}

}  // namespace

void forget_files_never_seen(Layer& layer) {
  if (layer.manifest.form == sys::Manifest::Form::copy) return;
  for (const auto& [path, entry] : layer.manifest.entries) {
    if (const auto since = hiding_since(layer, path, entry)) forget_newcomers(layer, path, *since);
  }
}

}  // namespace sandtrap
