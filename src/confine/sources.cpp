#include "confine/sources.hpp"

#include "sys/file.hpp"
#include "sys/mount.hpp"

namespace sandtrap {
namespace {

sys::MountRights rights_of(Access access) {
  return {.write = is_writable(access),
          .devices = access == Access::read_only_devices || access == Access::read_write_devices};
}

Result<Fd> open_place(const HostPath& source) {
  return sys::open_without_links(AT_FDCWD, source.str(), O_PATH);
}

Result<Fd> open_tree_at(const HostPath& source, sys::MountRights rights) {
  return sys::restricted_clone(TRY(open_place(source)).get(), rights);
}

Result<Fd> open_source(const Step& step, const HostPath& source) {
  const auto* bind = std::get_if<step::Bind>(&step.action);
  return bind == nullptr ? open_place(source) : open_tree_at(source, rights_of(bind->access));
}

}  // namespace

Result<> Sources::open() {
  Result<> outcome;
  const auto keep = [&](Fd& slot, Result<Fd> opened) {
    if (opened) slot = std::move(*opened);
    if (!opened && outcome) outcome = Failure(opened.error());
  };
  for (std::size_t index = 0; index < opened_.size(); ++index) {
    const Step& step = plan_.steps[index];
    const HostPath* source = step.is<step::SystemBind>() ? nullptr : step.source();
    if (source != nullptr && !opened_[index]) keep(opened_[index], open_source(step, *source));
  }
  if (plan_.disk && !disk_layer_) {
    keep(disk_layer_, open_tree_at(plan_.disk->directory, {.write = true}));
  }
  return outcome;
}

Result<int> Sources::devpts() {
  if (!devpts_) {
    // Terminals come out of one pool for the whole machine.
    devpts_ = TRY(sys::new_mount("devpts", {{"ptmxmode", "0666"}, {"mode", "0620"}, {"max", "256"}},
                                 {.write = true, .devices = true}));
  }
  return devpts_.get();
}

}  // namespace sandtrap
