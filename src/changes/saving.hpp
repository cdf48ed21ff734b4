#pragma once

#include "changes/scan.hpp"
#include "sys/copy.hpp"

namespace sandtrap {

struct Saved {
  Layer layer;            ///< Only its records.
  std::size_t count = 0;  ///< Of the listed changes that it has.
  Bytes size;
  std::vector<Omission> omissions;
  int errno_value = 0;  ///< Of the first path that could not be copied.
};

/// Copies the changes of `source` into the empty directory `target`, as plain files that any file
/// system can hold. A path that cannot be copied is left out. It fails only if `observe` does.
Result<Saved> save_changes(const Layer& source, const Scan& scanned, int target,
                           const sys::CopyObserver& observe);

}  // namespace sandtrap
