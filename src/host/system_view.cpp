#include "host/system_view.hpp"

#include <array>
#include <span>

#include "base/text.hpp"
#include "sys/file.hpp"

namespace sandtrap {
namespace {

constexpr auto kTrees = std::to_array<std::string_view>(
    {"/usr", "/opt", "/nix/store", "/gnu/store", "/bin", "/sbin", "/lib", "/lib32", "/lib64"});

constexpr auto kSmallerPaths = std::to_array<std::string_view>({
    "/run/current-system",  // The system profile of NixOS and Guix.
    "/sys/devices/system/cpu",
    "/sys/devices/system/node",
    "/sys/kernel/mm/transparent_hugepage",
    "/var/lib/texmf",
});

// An allowlist, because a root caller owns /etc/shadow, and tokens sit in pip.conf, npmrc and
// maven/settings.xml. The host's ssh files stay out too: ssh rejects them as owned by nobody.
// clang-format off
constexpr auto kEtcPaths = std::to_array<std::string_view>({
    // Loading and choosing programs
    "ld.so.cache", "ld-musl-*", "alternatives",
    // Certificates: Debian, Arch, Fedora, NixOS. Never a directory of private keys.
    "ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates/extracted",
    "pki/ca-trust/extracted", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf",
    "crypto-policies", "static/ssl/certs",
    // Facts about the system
    "localtime", "timezone", "os-release", "locale.alias", "protocols", "services", "mime.types",
    "fonts", "terminfo",
    // What /usr links to, or reads at start-up
    "java*", "maven/m2.conf", "maven/logging", "python3*", "perl", "R", "texmf", "chromium.d",
    "manpath.config", "man_db.conf", "groff",
});
// clang-format on

constexpr auto kDevices = std::to_array<std::string_view>(
    {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"});

void add_if_present(std::vector<Resolved>& found, const HostPath& path) {
  auto resolved = sys::resolve(path);
  if (resolved && resolved->exists()) found.push_back(std::move(*resolved));
}

void add_etc(std::vector<Resolved>& found) {
  const HostPath etc("/etc");
  const Strings names = sys::list_directory(AT_FDCWD, etc.str()).value_or(Strings());
  for (const std::string_view pattern : kEtcPaths) {
    const std::string_view first = pattern.substr(0, pattern.find('/'));
    for (const std::string& name : names) {
      if (!matches_wildcard(first, name)) continue;
      add_if_present(found, etc / (name + std::string(pattern.substr(first.size()))));
    }
  }
}

}  // namespace

std::vector<Resolved> find_system_paths() {
  std::vector<Resolved> found;
  found.reserve(kTrees.size() + kSmallerPaths.size() + kEtcPaths.size());
  for (const std::string_view path : kTrees) add_if_present(found, HostPath(path));
  for (const std::string_view path : kSmallerPaths) add_if_present(found, HostPath(path));
  add_etc(found);
  return found;
}

std::vector<Resolved> find_devices() {
  std::vector<Resolved> found;
  for (const std::string_view path : kDevices) add_if_present(found, HostPath(path));
  return found;
}

bool is_in_system_tree(const HostPath& path) {
  return std::ranges::any_of(kTrees,
                             [&](std::string_view tree) { return HostPath(tree).contains(path); });
}

bool can_be_home(const HostPath& path) {
  constexpr auto kNeeded = std::to_array<std::string_view>(
      {"/usr/bin", "/usr/sbin", "/usr/lib", "/bin", "/sbin", "/lib", "/etc"});
  const std::array kernel_trees{HostPath("/dev"), HostPath("/proc"), HostPath("/sys")};
  return !any_contains(kernel_trees, path) && std::ranges::none_of(kNeeded, [&](auto needed) {
    return path.contains(HostPath(needed));
  });
}

}  // namespace sandtrap
