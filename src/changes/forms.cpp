#include "changes/forms.hpp"

#include "changes/following.hpp"
#include "sys/file.hpp"
#include "sys/tree.hpp"

namespace sandtrap {

Result<> convert_to_overlay(Layer& layer) {
  for (auto& [path, entry] : layer.manifest.entries) {
    if (!entry.host.exists()) continue;
    const auto parent = open_parent(layer.files.get(), path);
    if (!parent) continue;
    const std::string name = name_part(path);
    const auto status = TRY(sys::status_if_present(parent->get(), name));
    if (!status)
      TRY(checked(::mknodat(parent->get(), name.c_str(), S_IFCHR, 0), "delete {}", path));
    entry.is_complete = !status || !S_ISDIR(status->st_mode);
  }
  layer.manifest.form = sys::Manifest::Form::overlay;
  return {};
}

Result<> convert_to_changes(Layer& layer, const std::function<Result<>()>& store) {
  // That leaves a record without a file only where there is a deletion, as the new form has it.
  TRY(record_bases(layer));
  Strings whiteouts;
  TRY(sys::walk_tree(layer.files.get(), [&](const sys::WalkEntry& entry) -> Result<bool> {
    if (is_whiteout(entry.status)) whiteouts.push_back(entry.path);
    return true;
  }));
  layer.manifest.form = sys::Manifest::Form::changes;
  TRY(store());
  for (const std::string& path : whiteouts) ::unlinkat(layer.files.get(), path.c_str(), 0);
  return {};
}

}  // namespace sandtrap
