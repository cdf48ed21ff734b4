#include "survey/toolchains.hpp"

#include <array>
#include <set>

#include "survey/system_view.hpp"
#include "survey/toolchain_rules.hpp"
#include "sys/file.hpp"

namespace sandtrap {
namespace {

/// Whether the caller chose a path, or a sandbox could have. The second kind leads only to the
/// roots that the rules know by themselves.
enum class Trust { caller, none };

struct KnownRoot {
  const ToolchainRule* rule;
  HostPath path;
};

/// The directory of the interpreter that a virtual environment was made from.
std::optional<HostPath> base_of_venv(const HostPath& venv) {
  const auto config = sys::read_if_regular(AT_FDCWD, (venv / "pyvenv.cfg").str(), 1U << 16U);
  if (!config) return std::nullopt;
  for (const std::string_view line : split(*config, '\n')) {
    const std::size_t equals = line.find('=');
    if (equals != std::string_view::npos && trim(line.substr(0, equals)) == "home") {
      return venv / trim(line.substr(equals + 1));
    }
  }
  return std::nullopt;
}

class Finder {
 public:
  explicit Finder(const ToolchainSearch& search) : search_(search), caller_(search.caller) {}

  Toolchains find() && {
    for (const ToolchainRule& rule : toolchain_rules()) {
      for (const std::string_view root : words_of(rule.roots)) {
        if (auto path = expand(root, std::nullopt)) known_roots_.push_back({&rule, *path});
      }
    }
    for (const std::string_view entry : split(caller_.environment.search_path(), ':')) {
      if (entry.starts_with('/')) follow(HostPath(entry), Trust::caller);
    }
    follow_the_command();
    for (const ToolchainRule& rule : toolchain_rules()) {
      if (!rule.program.empty() && caller_.find_on_path(rule.program)) add_for_program(rule);
    }
    return std::move(result_);
  }

 private:
  /// The first of the alternatives in `spelling` that has a meaning here.
  [[nodiscard]] std::optional<HostPath> expand(std::string_view spelling,
                                               const std::optional<HostPath>& root) const {
    for (const std::string_view choice : split(spelling, '|')) {
      const std::string_view first = choice.substr(0, choice.find('/'));
      std::optional<HostPath> base = first.empty() ? HostPath() : root;
      std::string_view rest = choice;
      if (first == "~" || first.starts_with('$')) {
        base = first == "~" ? caller_.home : caller_.environment.path(first.substr(1));
        rest.remove_prefix(std::min(rest.size(), first.size() + 1));
      }
      if (base) return *base / rest;
    }
    return std::nullopt;
  }

  /// A directory that holds much besides one toolchain, whatever a variable or a marker says.
  [[nodiscard]] bool is_too_wide(const HostPath& path) const {
    constexpr auto kSystem =
        std::to_array<std::string_view>({"/usr/local", "/opt", "/home", "/tmp"});
    constexpr auto kPersonal =
        std::to_array<std::string_view>({".local/share", ".config", ".cache"});
    return search_.homes.is_at_or_above_home(path) ||
           std::ranges::any_of(kSystem, [&](auto wide) { return path.contains(HostPath(wide)); }) ||
           (caller_.home && std::ranges::any_of(kPersonal, [&](auto wide) {
              return path.contains(*caller_.home / wide);
            }));
  }

  /// Nothing if `path` is absent, or is reached through a link that a sandbox could have planted.
  [[nodiscard]] std::optional<Resolved> showable(const HostPath& path) const {
    auto resolved = sys::resolve(path);
    if (!resolved || !resolved->exists() || search_.untrusted.escaping_link(*resolved) != nullptr ||
        is_too_wide(resolved->path)) {
      return std::nullopt;
    }
    return std::move(*resolved);
  }

  [[nodiscard]] std::vector<HostPath> paths_of(std::string_view list,
                                               const std::optional<HostPath>& root) const {
    std::vector<HostPath> paths;
    for (const std::string_view spelling : words_of(list)) {
      const auto pattern = expand(spelling, root);
      if (!pattern) continue;
      for (HostPath& path : sys::expand_wildcards(HostPath(), pattern->str())) {
        // A directory that cannot be listed stands in for its entries, and is no match.
        if (path.depth() == pattern->depth()) paths.push_back(std::move(path));
      }
    }
    return paths;
  }

  /// What `list` names. A sandbox may have been given the root to write in, so a link in there
  /// does not lead out of it.
  [[nodiscard]] std::vector<Resolved> parts_of(std::string_view list,
                                               const std::optional<HostPath>& root) const {
    std::vector<Resolved> parts;
    for (const HostPath& path : paths_of(list, root)) {
      auto part = showable(path);
      if (part && (!root || !root->contains(path) || root->contains(part->path))) {
        parts.push_back(std::move(*part));
      }
    }
    return parts;
  }

  void add(const ToolchainRule& rule, const std::optional<HostPath>& root, Trust trust) {
    const bool known = std::ranges::any_of(result_.found, [&](const Toolchain& toolchain) {
      return toolchain.name == rule.name && toolchain.root == root;
    });
    if (known) return;
    const auto variables = words_of(rule.env);
    result_.found.push_back({std::string(rule.name),
                             root,
                             parts_of(rule.writable, root),
                             parts_of(rule.readable, root),
                             {variables.begin(), variables.end()}});
    for (const std::string_view secret : words_of(rule.secrets)) {
      if (const auto pattern = expand(secret, root))
        result_.secret_patterns.push_back(pattern->str());
    }
    if (root && !rule.follow_links.empty()) follow_links_in(*root / rule.follow_links, trust);
  }

  bool add_at(const ToolchainRule& rule, const HostPath& root, Trust trust) {
    const auto resolved = showable(root);
    if (!resolved || !resolved->is_directory()) return false;
    keep_links(*resolved);
    add(rule, resolved->path, trust);
    return true;
  }

  void add_for_program(const ToolchainRule& rule) {
    const auto root = std::ranges::find(known_roots_, &rule, &KnownRoot::rule);
    if (root == known_roots_.end() || !add_at(rule, root->path, Trust::caller)) {
      add(rule, std::nullopt, Trust::caller);
    }
  }

  bool add_known_root(const Resolved& place, Trust trust) {
    bool added = false;
    for (const auto& [rule, root] : known_roots_) {
      if (root.contains(place.given) || root.contains(place.path)) {
        added = add_at(*rule, root, trust) || added;
      }
    }
    return added;
  }

  bool add_by_marker(const HostPath& prefix) {
    // A home that is the workspace shows all but its dot entries anyway.
    const bool in_home_workspace = search_.workspace && search_.workspace->is_home &&
                                   search_.workspace->directory.path.contains(prefix);
    if (is_too_wide(prefix) || (search_.untrusted.contain(prefix) && !in_home_workspace)) {
      return false;
    }
    return std::ranges::any_of(toolchain_rules(), [&](const ToolchainRule& rule) {
      return std::ranges::any_of(paths_of(rule.marker, prefix), sys::exists) &&
             add_at(rule, prefix, Trust::caller);
    });
  }

  void keep_links(const Resolved& place) {
    result_.links.insert(result_.links.end(), place.links.begin(), place.links.end());
  }

  /// Shows the toolchain that a directory of programs, or one program, belongs to.
  void follow(const HostPath& path, Trust trust) {
    if (!followed_.insert(path).second || followed_.size() > kMostLeads) return;
    const auto place = sys::resolve(path);
    if (!place || !place->exists()) return;
    if (search_.untrusted.escaping_link(*place) != nullptr) trust = Trust::none;

    const HostPath prefix = place->path / (place->is_directory() ? ".." : "../..");
    const bool shown = add_known_root(*place, trust) ||
                       (trust == Trust::caller && add_by_marker(prefix)) ||
                       is_in_system_tree(place->path);
    if (shown) keep_links(*place);
    if (shown || search_.untrusted.contain(prefix)) follow_venv(prefix, trust);
  }

  void follow_venv(const HostPath& prefix, Trust trust) {
    const auto base = base_of_venv(prefix);
    if (!base) return;
    if (search_.untrusted.contain(prefix)) trust = Trust::none;
    follow(*base, trust);
    follow(prefix / "bin/python", trust);
  }

  void follow_links_in(const HostPath& directory, Trust trust) {
    if (search_.untrusted.contain(directory)) trust = Trust::none;
    for (const std::string& name :
         sys::list_directory(AT_FDCWD, directory.str()).value_or(Strings())) {
      if (const auto target = sys::read_link(AT_FDCWD, (directory / name).str())) {
        follow(directory / *target, trust);
      }
    }
  }

  /// An agent may choose the command, so it earns no more trust than the workspace does.
  void follow_the_command() {
    if (search_.program.find('/') != std::string_view::npos) {
      const HostPath program = caller_.directory / search_.program;
      follow(program, Trust::none);
      follow_venv(program / "../..", Trust::none);
    } else if (const auto program = caller_.find_on_path(search_.program)) {
      follow(*program, Trust::none);
    }
    if (!search_.workspace) return;
    for (const HostPath& project : {caller_.directory, search_.workspace->directory.path}) {
      for (const char* name : {".venv", "venv"}) follow_venv(project / name, Trust::none);
    }
  }

  static constexpr std::size_t kMostLeads = 4096;

  const ToolchainSearch& search_;
  const Caller& caller_;
  std::vector<KnownRoot> known_roots_;
  std::set<HostPath> followed_;
  Toolchains result_;
};

}  // namespace

Toolchains find_toolchains(const ToolchainSearch& search) { return Finder(search).find(); }

Strings toolchain_variables() {
  Strings names;
  for (const ToolchainRule& rule : toolchain_rules()) {
    for (const std::string_view name : words_of(rule.env)) names.emplace_back(name);
    const std::string paths =
        formatted("{} {} {} {}", rule.roots, rule.writable, rule.readable, rule.secrets);
    const auto pieces = split(paths, '$');
    for (const std::string_view piece : std::span(pieces).subspan(1)) {
      names.emplace_back(piece.substr(0, piece.find_first_of("/| ")));
    }
  }
  return names;
}

}  // namespace sandtrap
