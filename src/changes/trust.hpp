// Which changes could make the host run something by itself.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "changes/layer.hpp"

namespace sandtrap {

class TrustRules {
 public:
  /// `own_files` are sandtrap's: the profiles in use, its binary and directories. Reads the
  /// workspace's git settings.
  TrustRules(const std::optional<HostPath>& workspace, const std::vector<HostPath>& own_files,
             bool is_home);

  /// Why `change` must be looked at first; nothing if it need not.
  [[nodiscard]] std::optional<std::string_view> objection_to(const Layer& layer,
                                                             const Change& change) const;

  /// For the link `path`, which is relative to the workspace.
  [[nodiscard]] bool leads_out(const std::string& path, std::string_view target) const;

 private:
  struct Guarded {
    HostPath path;
    std::string_view reason;
  };

  void guard(const HostPath& path, std::string_view reason);

  HostPath workspace_;
  bool is_home_;
  std::vector<Guarded> guarded_;
};

}  // namespace sandtrap
