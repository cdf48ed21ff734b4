#include "sys/pending_file.hpp"

#include <cstdio>

#include "sys/file.hpp"
#include "sys/random.hpp"

namespace sandtrap::sys {

Result<PendingFile> PendingFile::create(int directory, mode_t mode, std::string temporary_name) {
  if (temporary_name.empty()) temporary_name = ".sandtrap-" + TRY(random_hex(16));
  // It can get its name only through /proc.
  if (::access(path_through_proc(directory).c_str(), F_OK) == 0) {
    if (auto unnamed = open_at(directory, ".", O_TMPFILE | O_WRONLY, mode)) {
      return PendingFile(std::move(*unnamed), Fd(), std::move(temporary_name));
    }
  }
  Fd named_in = TRY(duplicate(directory));
  Fd file = TRY(open_at(directory, temporary_name, O_WRONLY | O_CREAT | O_EXCL, mode));
  return PendingFile(std::move(file), std::move(named_in), std::move(temporary_name));
}

PendingFile::~PendingFile() {
  if (named_in_) ::unlinkat(named_in_.get(), temporary_name_.c_str(), 0);
}

Result<> PendingFile::commit(int directory, const std::string& name) {
  if (!named_in_) {
    const auto link_as = [&](const std::string& new_name) {
      return ::linkat(AT_FDCWD, path_through_proc(fd()).c_str(), directory, new_name.c_str(),
                      AT_SYMLINK_FOLLOW);
    };
    if (link_as(name) == 0) return {};
    if (errno != EEXIST) return fail_with_errno(errno, "create " + name);
    named_in_ = TRY(duplicate(directory));
    TRY(checked(link_as(temporary_name_), "replace {}", name));
  }
  TRY(checked(::renameat(named_in_.get(), temporary_name_.c_str(), directory, name.c_str()),
              "replace {}", name));
  named_in_.close();
  return {};
}

Result<> replace_file(int directory, const std::string& name, std::string_view content,
                      Durability durability) {
  PendingFile file = TRY(PendingFile::create(directory, S_IRUSR | S_IWUSR));
  TRY(write_all(file.fd(), content));
  if (durability == Durability::synced) TRY(checked(::fsync(file.fd()), "write {}", name));
  return file.commit(directory, name);
}

}  // namespace sandtrap::sys
