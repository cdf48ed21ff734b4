#include "session/session.hpp"

#include <sys/file.h>

#include "plan/session.hpp"
#include "sys/file.hpp"
#include "sys/tree.hpp"

namespace sandtrap {
namespace {

constexpr const char* kManifestFile = "manifest";

Result<Fd> open_workspace(const HostPath& path) {
  auto opened = sys::open_without_links(AT_FDCWD, path.str(), O_RDONLY | O_DIRECTORY);
  if (opened) return opened;
  const int reason = opened.error().errno_value;
  return fail(reason == ELOOP ? ErrorCode::unsafe_path : ErrorCode::invalid_path,
              reason == ELOOP ? formatted("a link now leads to the workspace {}", path)
                              : opened.error().message,
              "put the session's workspace back where it was");
}

}  // namespace

Result<Fd> Session::open_files(const std::string& name) const {
  return sys::open_at(fd(), formatted("{}/{}", kFilesDirectory, name), sys::kOpenDirectory);
}

Result<Fd> Session::take_lock(const char* file, bool wait) const {
  Fd lock = TRY(sys::open_at(fd(), file, O_RDWR | O_CREAT, S_IRUSR | S_IWUSR));
  return TRY(sys::lock(lock.get(), wait)) ? std::move(lock) : Fd();
}

Result<Fd> Session::lock_layer(bool wait) const { return take_lock("layer.lock", wait); }

Result<Fd> Session::lock_as_keeper(bool wait) const { return take_lock("keeper.lock", wait); }

Result<bool> Session::is_held(const char* file) const {
  const auto lock = sys::open_at(fd(), file, O_RDONLY);
  if (!lock) return sys::means_absent(lock.error()) ? Result<bool>(false) : Failure(lock.error());
  // Shared, or two who ask at once would take each other for the holder.
  if (::flock(lock->get(), LOCK_SH | LOCK_NB) == 0) return false;
  return errno == EWOULDBLOCK ? Result<bool>(true) : fail_with_errno(errno, "try a lock");
}

Result<bool> Session::is_running() const { return is_held("keeper.lock"); }

Result<bool> Session::is_being_applied() const { return is_held("layer.lock"); }

Exclusions Session::exclusions() const {
  return {info_.policy.ignore, info_.policy.hide, info_.covered,
          same_path_inside(info_.workspace.value_or(HostPath("/workspace")))};
}

Result<Layer> Session::open_layer() const {
  auto manifest =
      sys::Manifest::parse(sys::read_if_regular(fd(), kManifestFile, SIZE_MAX).value_or(""));
  if (!manifest) return within(formatted("session {}", name_), manifest.error());
  Fd files = TRY(open_files(stored::kWorkspace));
  Fd host = info_.workspace ? TRY(open_workspace(*info_.workspace)) : Fd();
  return Layer{std::move(files), std::move(host), std::move(*manifest), exclusions()};
}

Result<> Session::store(const sys::Manifest& manifest, sys::Durability durability) const {
  return sys::replace_file(fd(), kManifestFile, manifest.serialised(), durability);
}

std::string Session::packages() const {
  return sys::read_if_regular(fd(), kPackagesFile).value_or("");
}

Result<> Session::use_packages(const std::string& name) const {
  return sys::replace_file(fd(), kPackagesFile, name, sys::Durability::lazy);
}

}  // namespace sandtrap
