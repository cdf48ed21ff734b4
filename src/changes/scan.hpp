#pragma once

#include "changes/layer.hpp"

namespace sandtrap {

struct Scan {
  Changes changes;  ///< In an order in which they can be made.
  std::vector<Omission> omissions;
  Strings fallbacks;             ///< See SortedObjects.
  RefEditsByDirectory reversal;  ///< What takes back the changes to refs.
  Changes left_out = {};         ///< By select().
};

enum class Checksums : std::uint8_t { taken, not_needed };

/// What applying the layer would change on the host as that is now.
Result<Scan> scan(Layer& layer, Checksums checksums = Checksums::not_needed);

/// One tree's part of a review.
struct ScannedLayer {
  Layer layer;
  Scan scan;

  /// Relative to the workspace.
  [[nodiscard]] std::string shown_path(const std::string& path) const {
    return layer.tree.shown_prefix + path;
  }
};

using ScannedLayers = std::vector<ScannedLayer>;

std::size_t count_listed(const ScannedLayers& layers);

/// The outermost git directory that `change` lies in. Its data is applied together or not at all.
std::string repository_around(const Layer& layer, const Change& change);

/// Keeps the changes that are named, and what they need: the directories above them, and the rest
/// of a repository's data.
void select(ScannedLayer& scanned, const std::function<bool(const Change&)>& is_named);

}  // namespace sandtrap
