#include "git/host_files.hpp"

#include "git/bytes.hpp"
#include "sys/file.hpp"
#include "sys/resolve.hpp"

namespace sandtrap::git {
namespace {

void add_regular_files(const HostPath& root, const std::string& directory, Strings& paths) {
  const auto names = sys::list_directory(AT_FDCWD, (root / directory).str());
  for (const std::string& name : names.value_or(Strings())) {
    const std::string path = formatted("{}/{}", directory, name);
    const auto status = sys::status_at(AT_FDCWD, (root / path).str());
    if (status && S_ISREG(status->st_mode)) paths.push_back(path);
    if (status && S_ISDIR(status->st_mode)) add_regular_files(root, path, paths);
  }
}

}  // namespace

std::string text_of(const HostPath& file) {
  constexpr std::size_t kEnough = 16U << 20U;
  return sys::read_if_regular(AT_FDCWD, file.str(), kEnough).value_or("");
}

HostPath real_path(const HostPath& path) {
  const auto resolved = sys::resolve(path);
  return resolved && resolved->kind != Resolved::Kind::blocked ? resolved->path : path;
}

HostPath path_from(const HostPath& base, std::string_view path) {
  HostPath reached = path.starts_with('/') ? HostPath() : base;
  for (const std::string_view name : split(path, '/')) {
    reached = (name == ".." ? real_path(reached) : reached) / name;
  }
  return reached;
}

Files files_in(const HostPath& directory) {
  return {[directory](const std::string& path) {
            return sys::read_if_regular(AT_FDCWD, (directory / path).str(), kMostDecodedBytes);
          },
          [directory](const std::string& beneath) {
            Strings paths;
            add_regular_files(directory, beneath, paths);
            return paths;
          }};
}

}  // namespace sandtrap::git
