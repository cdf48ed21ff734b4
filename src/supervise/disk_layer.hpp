// Where overlays keep their writes on kernels whose tmpfs cannot hold them.
#pragma once

#include <optional>
#include <string>

#include "survey/caller.hpp"
#include "sys/fd.hpp"

namespace sandtrap {

/// Overlayfs records some removals in user.* attributes.
bool keeps_user_attributes(int fd);

/// Before Linux 6.6 an overlay on tmpfs mounts, but removing an old directory in it fails with
/// EIO, because tmpfs lacks them.
bool tmpfs_can_hold_overlay();

/// A directory in sandtrap's cache, removed on destruction. It stays locked while in use, so that
/// a later run can tell what a killed one left.
class DiskLayer {
 public:
  /// Nothing if the cache directory cannot hold an overlay either.
  static std::optional<DiskLayer> create(const Caller& caller);

  DiskLayer(DiskLayer&&) noexcept = default;
  DiskLayer& operator=(DiskLayer&&) = delete;
  DiskLayer(const DiskLayer&) = delete;
  DiskLayer& operator=(const DiskLayer&) = delete;
  ~DiskLayer();

  /// For root acting as another user.
  [[nodiscard]] Result<> give_to(uid_t uid, gid_t gid) const;

  [[nodiscard]] const HostPath& path() const { return path_; }

 private:
  DiskLayer(HostPath path, Fd lock) : path_(std::move(path)), lock_(std::move(lock)) {}
  static Result<DiskLayer> create_in(const HostPath& store);

  HostPath path_;
  Fd lock_;
};

}  // namespace sandtrap
