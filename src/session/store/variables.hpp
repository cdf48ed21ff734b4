// What the host knows of a session's Python variables. It never opens the pickles.
#pragma once

#include "base/text.hpp"
#include "session/store/session.hpp"

namespace sandtrap {

struct SavedVariables {
  bool are_outdated = false;  ///< Code has run since they were saved.
  Strings left_out;

  static SavedVariables of(const Session& session);
  /// Empty if all is well.
  [[nodiscard]] Strings warnings() const;
};

}  // namespace sandtrap
