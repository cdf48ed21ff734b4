#include "sys/tree.hpp"

#include <linux/magic.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>

#include <array>
#include <cstdio>

#include "sys/file.hpp"

namespace sandtrap::sys {
namespace {

// Each level of a walk holds descriptors and stack.
constexpr int kDeepestWalk = 256;
constexpr int kOpenDirectory = O_RDONLY | O_DIRECTORY | O_NOFOLLOW;

bool is_kernel_interface(int directory) {
  struct statfs about {};
  return ::fstatfs(directory, &about) == 0 &&
         (about.f_type == PROC_SUPER_MAGIC || about.f_type == SYSFS_MAGIC);
}

Result<> copy_content(int source, int target, off_t size) {
  off_t at = 0;
  while ((at = ::lseek(source, at, SEEK_DATA)) >= 0) {
    const off_t hole = TRY(checked(::lseek(source, at, SEEK_HOLE), "seek"));
    TRY(checked(::lseek(target, at, SEEK_SET), "seek"));
    while (at < hole) {
      const auto wanted = static_cast<std::size_t>(hole - at);
      if (TRY(checked(::sendfile(target, source, &at, wanted), "copy")) == 0) return {};
    }
  }
  if (errno != ENXIO) return fail_with_errno(errno, "seek");
  TRY(checked(::ftruncate(target, size), "set the size"));
  return {};
}

class TreeCopier {
 public:
  explicit TreeCopier(const Strings& left_empty) : left_empty_(left_empty) {}

  Result<> copy_entries(int source, int target, const std::string& prefix, int depth) const {
    if (depth > kDeepestWalk) return fail_with_errno(ENAMETOOLONG, "copy " + prefix);
    if (is_kernel_interface(source)) return {};
    for (const std::string& name : TRY(list_directory(source))) {
      auto copied = copy_entry(source, target, name, prefix + name, depth);
      // The tree is live: entries vanish, and a directory may be listable but not searchable.
      if (!copied && copied.error().errno_value != ENOENT && copied.error().errno_value != EACCES) {
        return copied;
      }
    }
    return {};
  }

 private:
  /// No descriptor where the content is to be left out.
  Result<Fd> open_content(int source, const std::string& name, const std::string& path) const {
    if (std::ranges::count(left_empty_, path) > 0) return Fd();
    auto opened = open_at(source, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (!opened && opened.error().errno_value == EACCES) return Fd();
    return opened;
  }

  Result<> copy_entry(int source, int target, const std::string& name, const std::string& path,
                      int depth) const {
    const FileStatus status = TRY(status_at(source, name));
    const mode_t mode = status.st_mode & (ACCESSPERMS | S_ISVTX);
    if (S_ISLNK(status.st_mode)) {
      const std::string link = TRY(read_link(source, name));
      TRY(checked(::symlinkat(link.c_str(), target, name.c_str()), "copy {}", path));
    } else if (S_ISFIFO(status.st_mode)) {
      TRY(checked(::mkfifoat(target, name.c_str(), mode), "copy {}", path));
    } else if (S_ISDIR(status.st_mode)) {
      const Fd from = TRY(open_content(source, name, path));
      const Fd to = TRY(create_directory(target, name, from ? mode : 0));
      if (from) TRY(copy_entries(from.get(), to.get(), path + '/', depth + 1));
    } else if (S_ISREG(status.st_mode)) {
      const Fd from = TRY(open_content(source, name, path));
      const Fd to = TRY(open_at(target, name, O_WRONLY | O_CREAT | O_EXCL, from ? mode : 0));
      auto copied = from ? copy_content(from.get(), to.get(), status.st_size) : Result<>();
      if (!copied) return within(path, copied.error());
    } else {
      return {};
    }
    const std::array times{status.st_atim, status.st_mtim};
    TRY(checked(::utimensat(target, name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW),
                "set the times of {}", path));
    return {};
  }

  const Strings& left_empty_;
};

std::uint64_t measure_entries(int directory, int depth) {
  std::uint64_t total = 0;
  for (const std::string& name : list_directory(directory).value_or(Strings())) {
    const auto status = status_at(directory, name);
    if (!status) continue;
    total += static_cast<std::uint64_t>(status->st_blocks) * S_BLKSIZE;
    if (!S_ISDIR(status->st_mode) || depth == kDeepestWalk) continue;
    if (const auto below = open_at(directory, name, kOpenDirectory)) {
      total += measure_entries(below->get(), depth + 1);
    }
  }
  return total;
}

/// Where the walk gets too deep, it moves the rest up into `top` for a later pass.
Result<> remove_entry(int directory, const std::string& name, int top, int depth) {
  if (::unlinkat(directory, name.c_str(), 0) == 0) return {};
  if (errno != EISDIR) return fail_with_errno(errno, "remove " + name);
  TRY(checked(::fchmodat(directory, name.c_str(), S_IRWXU, 0), "unlock {}", name));
  if (depth == kDeepestWalk) {
    const std::string unique = formatted("deep-{}", TRY(status_at(directory, name)).st_ino);
    TRY(checked(::renameat(directory, name.c_str(), top, unique.c_str()), "move {}", name));
    return {};
  }
  const Fd opened = TRY(open_at(directory, name, kOpenDirectory));
  for (Strings entries; !(entries = TRY(list_directory(opened.get()))).empty();) {
    for (const std::string& entry : entries) {
      TRY(remove_entry(opened.get(), entry, depth == 0 ? opened.get() : top, depth + 1));
    }
  }
  TRY(checked(::unlinkat(directory, name.c_str(), AT_REMOVEDIR), "remove {}", name));
  return {};
}

}  // namespace

Result<> copy_tree(int source, int target, const Strings& left_empty) {
  return TreeCopier(left_empty).copy_entries(source, target, "", 0);
}

Bytes measure_tree(int directory) { return Bytes{measure_entries(directory, 0)}; }

Result<> remove_tree(int directory, const std::string& name) {
  return remove_entry(directory, name, directory, 0);
}

}  // namespace sandtrap::sys
