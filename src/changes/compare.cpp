#include "changes/compare.hpp"

#include "sys/file.hpp"

namespace sandtrap {
namespace {

off_t next_data(int file, off_t from, off_t size) {
  const off_t found = ::lseek(file, from, SEEK_DATA);
  if (found >= 0) return found;
  return errno == ENXIO ? size : from;
}

/// Skips what is a hole in both, so that a huge, sparse file is quick.
Result<bool> same_bytes(int left, int right, off_t size) {
  constexpr std::size_t kChunk = 65536;
  for (off_t at = 0; (at = std::min(next_data(left, at, size), next_data(right, at, size))) < size;
       at += static_cast<off_t>(kChunk)) {
    TRY(checked(std::min(::lseek(left, at, SEEK_SET), ::lseek(right, at, SEEK_SET)), "seek"));
    if (TRY(sys::read_up_to(left, kChunk)) != TRY(sys::read_up_to(right, kChunk))) return false;
  }
  return true;
}

}  // namespace

Result<bool> same_entry(int left_directory, const sys::FileStatus& left, int right_directory,
                        const sys::FileStatus& right, const std::string& name) {
  constexpr mode_t kCompared = S_IFMT | ACCESSPERMS;
  if ((left.st_mode & kCompared) != (right.st_mode & kCompared) || left.st_size != right.st_size) {
    return false;
  }
  if (S_ISLNK(left.st_mode)) {
    return TRY(sys::read_link(left_directory, name)) == TRY(sys::read_link(right_directory, name));
  }
  if (!S_ISREG(left.st_mode)) return true;
  const Fd left_file = TRY(sys::open_regular(left_directory, name));
  return same_bytes(left_file.get(), TRY(sys::open_regular(right_directory, name)).get(),
                    left.st_size);
}

}  // namespace sandtrap
