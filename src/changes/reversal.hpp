// What takes an application back is a layer too: it holds the host's old files, and its manifest
// describes what the application left. Undoing is applying that layer.
#pragma once

#include "changes/scan.hpp"

namespace sandtrap {

/// Before the application: saves into `reversal` what that will replace. It may hold an interrupted
/// attempt already. The manifest says what is about to arrive, so it holds however far that gets.
Result<> prepare_reversal(Layer& reversal, const ScannedLayer& applied);

/// After it: describes the host's files exactly.
void complete_reversal(Layer& reversal, const ScannedLayer& applied);

/// Once `undone` has been applied: lets an `earlier` reversal know its files again, which have come
/// back with new times.
void hand_down(const Layer& undone, Layer& earlier);

}  // namespace sandtrap
