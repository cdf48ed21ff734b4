// A layer, with its manifest and journal: scanned, shown as a patch, and applied. The input's
// sections are the host's tree, the layer's tree, the manifest and the journal.
#include <sys/xattr.h>

#include "changes/apply.hpp"
#include "changes/patch.hpp"
#include "changes/scan.hpp"
#include "harness.hpp"
#include "scratch.hpp"
#include "sys/file.hpp"
#include "sys/tree.hpp"
#include "targets.hpp"

namespace sandtrap::fuzz {
namespace {

bool leads_down(std::string_view path) {
  return !path.empty() && HostPath(path).str().substr(1) == path;
}

/// "KIND PATH WORD...": a directory, an opaque one, a file, a program, a link to `outside`, a FIFO
/// or a whiteout. A file has a line for each word.
Result<> add_entry(int root, std::span<const std::string_view> words, const HostPath& outside) {
  const std::string path(words[1]);
  const Fd parent = TRY(open_parent(root, path));
  const std::string name = name_part(path);
  const std::string content = join(words.subspan(2), "\n");
  switch (words[0].front()) {
    case 'd': TRY(sys::create_directory(parent.get(), name, 0755)); break;
    case 'o':
      ::fsetxattr(TRY(sys::create_directory(parent.get(), name, 0700)).get(), kOpaqueAttribute, "y",
                  1, 0);
      break;
    case 'f': return sys::create_file(parent.get(), name, content, 0644);
    case 'x': return sys::create_file(parent.get(), name, content, 0755);
    case 'l': TRY(checked(::symlinkat(outside.c_str(), parent.get(), name.c_str()), "link")); break;
    case 'p': ::mkfifoat(parent.get(), name.c_str(), 0600); break;
    case 'w': ::mknodat(parent.get(), name.c_str(), S_IFCHR, 0); break;
    default: break;
  }
  return {};
}

Fd make_tree(const Scratch& scratch, std::string_view name, std::string_view lines) {
  Fd root = scratch.directory(name);
  for (const std::string_view line : split(lines, '\n')) {
    const auto words = words_of(line);
    // A .git file could name any directory of this machine.
    if (words.size() < 2 || !leads_down(words[1]) || has_any_of(words[1], kNul) ||
        has_part(line, "gitdir:")) {
      continue;
    }
    std::ignore = add_entry(root.get(), words, scratch.at("outside"));
  }
  return root;
}

sys::Manifest try_manifest(std::string_view bytes) {
  auto manifest = sys::Manifest::parse(bytes);
  if (!manifest) return {};
  insist(must(sys::Manifest::parse(manifest->serialised())).serialised() == manifest->serialised());
  // A scan looks up each of them on the host.
  for (const auto& [path, entry] : manifest->entries) insist(leads_down(path));
  return std::move(*manifest);
}

void try_recovery(Layer& layer, int session) {
  const Strings before = must(sys::list_directory(layer.host.get()));
  std::ignore = recover(layer, session);
  for (const std::string& name : before)
    insist(name.starts_with(".sandtrap-") || sys::status_at(layer.host.get(), name));
}

void try_patches(const Layer& layer, const Changes& changes) {
  for (const Change& change : changes) {
    insist(leads_down(change.path));
    if (!fits_a_patch(change)) continue;
    must(write_patch(layer, change, BinaryFiles::in_full, [](std::string_view lines) {
      insist(lines.empty() || lines.ends_with('\n'));
      return Result<>();
    }));
  }
}

void try_application(Layer& layer, const HostPath& workspace, int session) {
  const auto changes = scan(layer);
  if (!changes) return;
  try_patches(layer, *changes);
  const TrustRules rules(workspace, {}, false);
  const ApplyOptions regardless{.force = true, .trust = true};
  if (apply_changes({layer, rules, session, regardless, [](Bytes) {}}, *changes))
    insist(count_listed(must(scan(layer))) == 0);
}

}  // namespace

void try_layer(std::string_view bytes) {
  const auto [host, files, manifest, journal] = sections_of<4>(bytes);
  const Scratch scratch;
  scratch.add_file("outside/a", "kept");
  if (!journal.empty()) scratch.add_file("inside/session/journal", journal);
  const Fd session = scratch.directory("inside/session");
  Layer layer{make_tree(scratch, "layer", files),
              make_tree(scratch, "inside/host", host),
              try_manifest(manifest),
              {}};

  const std::string before = scratch.state_outside("inside");
  try_recovery(layer, session.get());
  try_application(layer, scratch.at("inside/host"), session.get());
  insist(scratch.state_outside("inside") == before);
}

}  // namespace sandtrap::fuzz
