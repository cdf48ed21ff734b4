// Making a layer's changes on the host.
#pragma once

#include <functional>
#include <string>

#include "base/units.hpp"
#include "changes/layer.hpp"
#include "changes/trust.hpp"

namespace sandtrap {

/// Told of every few bytes that a long operation has got through.
using Progress = std::function<void(Bytes more)>;

struct ApplyOptions {
  bool force = false;  ///< Even over what the host has changed too.
  bool trust = false;  ///< Even what could make the host run something.
};

struct Application {
  Layer& layer;
  const TrustRules& rules;
  int journal_directory;  ///< Where a record lies for as long as the work is unfinished.
  ApplyOptions options;
  Progress progress;
};

/// Removes the temporary files of an interrupted application.
Result<> recover(Layer& layer, int journal_directory);

/// Changes nothing if any change conflicts or needs trust. Each file is replaced in one step. The
/// manifest gets what was done.
Result<> apply_changes(const Application& application, const Changes& changes);

/// To call once that manifest is stored.
void close_journal(int journal_directory);

}  // namespace sandtrap
