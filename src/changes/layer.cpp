#include "changes/layer.hpp"

#include <sys/xattr.h>

#include "sys/file.hpp"

namespace sandtrap {

std::string directory_part(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash);
}

std::string name_part(const std::string& path) { return path.substr(path.rfind('/') + 1); }

Result<Fd> open_parent(int root, const std::string& path) {
  return sys::open_beneath(root, directory_part(path), O_RDONLY | O_DIRECTORY);
}

bool is_whiteout(const sys::FileStatus& status) {
  return S_ISCHR(status.st_mode) && status.st_rdev == 0;
}

bool is_opaque(int directory) {
  char value = 0;
  return ::fgetxattr(directory, kOpaqueAttribute, &value, 1) == 1 && value == 'y';
}

}  // namespace sandtrap
