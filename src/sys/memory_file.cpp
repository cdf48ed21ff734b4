#include "sys/memory_file.hpp"

#include <sys/mman.h>
#include <unistd.h>
#include <algorithm>

namespace sandtrap::sys {

Result<Fd> make_memory_file(std::string_view content) {
  Fd file = TRY(
      checked_fd(::memfd_create("sandtrap", MFD_CLOEXEC | MFD_ALLOW_SEALING), "create a memfd"));
  TRY(write_all(file.get(), content));
  TRY(checked(::lseek(file.get(), 0, SEEK_SET), "rewind a memfd"));
  return file;
}

Result<Fd> make_bounded_memory_file(std::size_t room) {
  Fd file = TRY(make_memory_file(""));
  TRY(checked(::ftruncate(file.get(), static_cast<off_t>(room)), "size a memfd"));
  TRY(checked(::fcntl(file.get(), F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK), "seal a memfd"));
  return file;
}

Result<std::string> read_what_was_written(int file) {
  const off_t position = TRY(checked(::lseek(file, 0, SEEK_CUR), "examine a memfd"));
  std::string content(static_cast<std::size_t>(std::min(position, TRY(status_of(file)).st_size)),
                      '\0');
  TRY(checked(::pread(file, content.data(), content.size(), 0), "read a memfd"));
  return content;
}

}  // namespace sandtrap::sys
