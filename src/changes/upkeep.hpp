// Turning a layer from one form into another. Unless it says otherwise, none of it may run while
// the layer is mounted.
#pragma once

#include <functional>

#include "changes/layer.hpp"

namespace sandtrap {

/// Copies what `changes` need of `source` into the empty directory `target`, as plain files that
/// any file system can hold. Returns the manifest of that copy.
Result<sys::Manifest> save_changes(const Layer& source, const Changes& changes, int target);

/// Spells deletions as overlayfs does. Fails where the file system cannot.
Result<> convert_to_overlay(Layer& layer);

/// The reverse, after which copy_tree() can fill in what is unchanged.
/// `store_manifest` is called before the first whiteout goes, so that a kill loses no deletion.
Result<> convert_to_changes(Layer& layer, const std::function<Result<>()>& store_manifest);

/// Removes from an overlay's layer what is no change, so that it stops hiding the host's edits.
Result<> drop_unchanged(Layer& layer);

enum class Liveness { idle, busy };

/// The same for a layer that is mounted, and only for files that the host has changed since. While
/// processes run, only for git's index, which nobody keeps open to write. True if there were any.
bool drop_outdated(Layer& layer, Liveness liveness);

}  // namespace sandtrap
