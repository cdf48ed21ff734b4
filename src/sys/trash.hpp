// Removing files without waiting for it. Where a disk discards each freed block at once, removing a
// tree takes far longer than copying it.
#pragma once

#include <cstddef>
#include <string>

#include "base/path.hpp"
#include "sys/fd.hpp"

namespace sandtrap::sys {

/// A locked directory whose name begins with a dot. If its process is killed, a sweep of the parent
/// removes it.
class Trash {
 public:
  /// Fails on a disk that is short of room, since the caller's next step may need that room.
  static Result<Trash> create(const HostPath& parent);

  Trash(Trash&&) noexcept = default;

  /// A detached process removes the directory. This waits for it only a moment.
  ~Trash();

  /// Moves `name` in. On false the caller must remove it.
  bool take(int directory, const std::string& name);

 private:
  Trash(HostPath path, Fd lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  Result<> remove_detached(int lifeline) const;

  HostPath path_;
  Fd lock_;
  std::size_t count_ = 0;
};

}  // namespace sandtrap::sys
