#pragma once

#include <optional>

#include "app/run.hpp"

namespace sandtrap {

/// A run of sandtrap's own, which has nothing of the caller's policy. It captures its output, and
/// finds no program that a sandbox could have written.
struct InternalRun {
  PolicyRequest request;
  Invocation invocation;
  Strings search_path;

  InternalRun(const Caller& caller, const std::optional<HostPath>& workspace,
              const UntrustedPlaces& untrusted);

  [[nodiscard]] Result<Outcome> perform(Caller caller) const;
};

}  // namespace sandtrap
