#pragma once

#include <vector>

#include "sys/resolve.hpp"

namespace sandtrap {

/// The host directories that an earlier run could have written: the workspace and the writable
/// mounts. A link or a file there must not decide what else this run gets to see.
class UntrustedPlaces {
 public:
  void add(const HostPath& root) { roots_.push_back(root); }

  [[nodiscard]] bool contain(const HostPath& path) const { return any_contains(roots_, path); }

  /// The link, if any, by which `resolved` leaves the untrusted place that the link is in.
  [[nodiscard]] const Link* escaping_link(const Resolved& resolved) const;

  /// An error that names the escaping link, if there is one.
  Result<> refuse_escape(const Resolved& resolved) const;

 private:
  std::vector<HostPath> roots_;
};

}  // namespace sandtrap
