#include "supervise/disk_layer.hpp"

#include <sys/file.h>
#include <sys/mman.h>
#include <sys/xattr.h>

#include <cstdlib>
#include <tuple>

#include "sys/file.hpp"
#include "sys/resolve.hpp"
#include "sys/tree.hpp"

namespace sandtrap {
namespace {

void remove_abandoned_layers(int store) {
  for (const std::string& name : sys::list_directory(store).value_or(Strings())) {
    const auto layer = sys::open_at(store, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (layer && ::flock(layer->get(), LOCK_EX | LOCK_NB) == 0) {
      std::ignore = sys::remove_tree(store, name);
    }
  }
}

}  // namespace

bool keeps_user_attributes(int fd) {
  return ::fgetxattr(fd, "user.sandtrap", nullptr, 0) >= 0 || errno == ENODATA;
}

bool tmpfs_can_hold_overlay() {
  const Fd file_on_tmpfs(::memfd_create("probe", MFD_CLOEXEC));
  return keeps_user_attributes(file_on_tmpfs.get());
}

std::optional<DiskLayer> DiskLayer::create(const Caller& caller) {
  const auto cache = caller.own_directory(OwnDirectory::cache);
  if (!cache || !sys::create_directories(*cache / "layers")) return std::nullopt;
  const auto store = sys::resolve(*cache / "layers");
  // Under `sudo -E` this may be another user's directory, whose content root must not remove.
  if (!store || !store->is_directory() || store->owner != caller.uid) return std::nullopt;
  auto layer = create_in(store->path);
  if (!layer || !keeps_user_attributes(layer->lock_.get())) return std::nullopt;
  return std::move(*layer);
}

Result<DiskLayer> DiskLayer::create_in(const HostPath& store) {
  // The lock on the store keeps a sweep from finding the new layer before it is locked itself.
  const Fd opened = TRY(sys::open_without_links(AT_FDCWD, store.str(), O_RDONLY | O_DIRECTORY));
  TRY(checked(::flock(opened.get(), LOCK_EX), "lock {}", store));
  remove_abandoned_layers(opened.get());

  std::string path = (store / "XXXXXX").str();
  if (::mkdtemp(path.data()) == nullptr) return fail_with_errno(errno, "create " + path);
  Fd lock = TRY(sys::open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY));
  TRY(checked(::flock(lock.get(), LOCK_EX), "lock {}", path));
  return DiskLayer(HostPath(path), std::move(lock));
}

Result<> DiskLayer::give_to(uid_t uid, gid_t gid) const {
  TRY(checked(::fchown(lock_.get(), uid, gid), "give {} to user {}", path_, uid));
  return {};
}

DiskLayer::~DiskLayer() {
  if (lock_) std::ignore = sys::remove_tree(AT_FDCWD, path_.str());
}

}  // namespace sandtrap
