// How each type of setting is read into a Policy and written back.
#pragma once

#include <optional>
#include <string>

#include "base/value.hpp"
#include "policy/policy.hpp"

namespace sandtrap {

/// Where a value was written, which decides what a relative path in it means.
struct Origin {
  HostPath directory;
  std::optional<HostPath> home;
  bool is_profile = false;
};

struct Field {
  enum class Shape : std::uint8_t { scalar, list, table };

  Shape shape;
  /// Takes the scalar, one item of the list, or the table.
  Result<> (*read)(Policy&, const Value&, const Origin&);
  Value (*write)(const Policy&);
  /// Null for a scalar.
  void (*reset)(Policy&);
  /// Null unless the value is one of a few words.
  std::vector<std::string_view> (*choices)() = nullptr;
};

namespace fields {

extern const Field kWorkspaceDir;
extern const Field kWorkspaceMode;
extern const Field kChanges;
extern const Field kIgnore;
extern const Field kNeedsTrust;
extern const Field kChdir;
extern const Field kReadOnlyPaths;
extern const Field kWritablePaths;
extern const Field kMounts;
extern const Field kHide;
extern const Field kToolchains;
extern const Field kProc;
extern const Field kEnvPass;
extern const Field kEnvSet;
extern const Field kNetwork;
extern const Field kAllowHosts;
extern const Field kAddHosts;
extern const Field kPublish;
extern const Field kHostPorts;
extern const Field kTimeout;
extern const Field kCpuTime;
extern const Field kMemory;
extern const Field kDisk;
extern const Field kProcesses;
extern const Field kCpus;
extern const Field kCpuWeight;
extern const Field kEnforce;
extern const Field kMaxOutput;
extern const Field kAllowSyscalls;
extern const Field kDenySyscalls;
extern const Field kNested;
extern const Field kRequirements;
extern const Field kCachePackages;
extern const Field kAllowImports;
extern const Field kTickLimit;
extern const Field kTools;

}  // namespace fields
}  // namespace sandtrap
