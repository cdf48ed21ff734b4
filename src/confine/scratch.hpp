#pragma once

#include <string>

#include "plan/plan.hpp"
#include "sys/fd.hpp"

namespace sandtrap {

/// The one tmpfs that all writable space is cut from, so that one size bounds it all. Each method
/// returns a detached mount.
class ScratchSpace {
 public:
  /// Overlays keep their writes in the detached tree `disk_layer`, if there is one.
  static Result<ScratchSpace> create(Limit<Bytes> size, Fd disk_layer);

  Result<Fd> directory(mode_t mode);
  Result<Fd> overlay_of(int source);
  Result<Fd> copy_of(int source, const Strings& left_empty);

  [[nodiscard]] int fd() const { return tmpfs_.get(); }

 private:
  ScratchSpace(Fd tmpfs, Fd disk_layer)
      : tmpfs_(std::move(tmpfs)), disk_layer_(std::move(disk_layer)) {}

  std::string next_name() { return std::to_string(names_used_++); }

  Fd tmpfs_;
  Fd disk_layer_;
  int names_used_ = 0;
};

/// A detached mount, cut from `scratch`. It is read-only, so that its owner cannot change its mode.
Result<Fd> make_mask(int scratch, const step::Mask& mask);

}  // namespace sandtrap
