#pragma once

#include "base/units.hpp"
#include "sys/pending_file.hpp"

namespace sandtrap::sys {

/// Takes up room on the disk of `directory` for as long as the result lives, so that a record still
/// fits after work that may fill that disk.
inline Result<PendingFile> reserve_room(int directory, Bytes size) {
  PendingFile file = TRY(PendingFile::create(directory, S_IRUSR | S_IWUSR));
  if (const int reason = ::posix_fallocate(file.fd(), 0, static_cast<off_t>(size.count)))
    return fail_with_errno(reason, "reserve room");
  return file;
}

}  // namespace sandtrap::sys
