#pragma once

#include "changes/layer.hpp"

namespace sandtrap {

/// What applying the layer would change, in an order in which it can be done. It walks the layer,
/// and of the host only what the layer touches.
Result<Changes> scan(Layer& layer);

/// Notes in the manifest what the host has for each path that an overlay has newly touched, so that
/// a later change there is known as a conflict. True if there was any.
Result<bool> record_bases(Layer& layer);

/// Those at or beneath `paths`, and the directories that they need.
Changes select(const Changes& changes, const Strings& paths);

}  // namespace sandtrap
