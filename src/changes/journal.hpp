#pragma once

#include <optional>
#include <string>

#include "changes/layer.hpp"

namespace sandtrap {

/// What an application was allowed to do, written down before it does any of it.
struct Journal {
  std::string token;  ///< Begins the names of its temporary files.
  /// `host` is what may be replaced. `agreed` is the ctime of the layer's file, or zero for a
  /// deletion.
  sys::Manifest allowed;

  static Result<Journal> of(const Changes& changes);
  static Result<std::optional<Journal>> load(int directory, const Tree& tree);
  [[nodiscard]] Result<> store(int directory, const Tree& tree) const;
  static void remove(int directory, const Tree& tree);

  /// Whether this very change was allowed, and the host is as it was then or as that left it.
  [[nodiscard]] bool covers(const Change& change) const;
};

}  // namespace sandtrap
