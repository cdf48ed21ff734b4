#pragma once

#include <string>
#include <string_view>

#include "base/units.hpp"
#include "sys/fd.hpp"

namespace sandtrap::sys {

/// A file that nobody sees until it is whole. Where the file system allows, it has no name till
/// then, and so leaves nothing behind even if the process is killed.
class PendingFile {
 public:
  /// `directory` must be on the file system that the file is meant for. `temporary_name` is its
  /// name before commit(); the default is random.
  static Result<PendingFile> create(int directory, mode_t mode, std::string temporary_name = {});

  PendingFile(PendingFile&&) noexcept = default;
  ~PendingFile();

  [[nodiscard]] int fd() const { return file_.get(); }

  /// Puts it in place of whatever `name` is, in one step.
  Result<> commit(int directory, const std::string& name);

 private:
  PendingFile(Fd file, Fd named_in, std::string temporary_name)
      : file_(std::move(file)),
        named_in_(std::move(named_in)),
        temporary_name_(std::move(temporary_name)) {}

  Fd file_;
  Fd named_in_;  ///< The directory in which it has its temporary name, while it has.
  std::string temporary_name_;
};

enum class Durability { lazy, synced };

Result<> replace_file(int directory, const std::string& name, std::string_view content,
                      Durability durability);

/// Takes up room on the disk of `directory` for as long as the result lives, so that a record still
/// fits after work that may fill that disk.
inline Result<PendingFile> reserve_room(int directory, Bytes size) {
  PendingFile file = TRY(PendingFile::create(directory, S_IRUSR | S_IWUSR));
  if (const int reason = ::posix_fallocate(file.fd(), 0, static_cast<off_t>(size.count)))
    return fail_with_errno(reason, "reserve room");
  return file;
}

}  // namespace sandtrap::sys
