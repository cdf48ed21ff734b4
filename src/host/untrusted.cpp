#include "host/untrusted.hpp"

namespace sandtrap {

const Link* UntrustedPlaces::escaping_link(const Resolved& resolved) const {
  for (const Link& link : resolved.links) {
    for (const HostPath& root : roots_) {
      if (root.contains(link.at) && !root.contains(resolved.path)) return &link;
    }
  }
  return nullptr;
}

Result<> UntrustedPlaces::refuse_escape(const Resolved& resolved) const {
  const Link* link = escaping_link(resolved);
  if (link == nullptr) return {};
  return fail(ErrorCode::unsafe_path,
              formatted("the link {} leads out of the workspace or a writable mount, and a "
                        "sandboxed command could have planted it",
                        link->at),
              formatted("if you mean {}, name that path itself", resolved.path));
}

}  // namespace sandtrap
