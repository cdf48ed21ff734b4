// Reads pip's and uv's settings from the places where each of them looks, and judges none.
#pragma once

#include "base/value.hpp"
#include "survey/caller.hpp"
#include "survey/untrusted.hpp"

namespace sandtrap {

/// One table of profiles/rules/installers.toml, which explains the fields.
struct InstallerRule {
  std::string_view prefix;
  std::string_view restricting;  ///< This and the rest are separated by spaces.
  std::string_view connecting;
  std::string_view unsupported;
  std::string_view irrelevant;
};

/// pip's, then uv's.
std::span<const InstallerRule> installer_rules();

struct InstallerSetting {
  enum class Source : std::uint8_t {
    variable,
    own_file,
    project_file,  ///< A sandbox could have written it, so it overrides nothing.
  };

  std::string name;  ///< As in "index-url". One of uv's [pip] table begins with "pip.".
  Value value;
  Source source;
  std::string origin;  ///< For messages: the variable, or the name and its file.
  HostPath base;       ///< Where a relative path begins.

  [[nodiscard]] bool is_off() const;
};

using InstallerSettings = std::vector<InstallerSetting>;

/// Those that are in force. `python` is the interpreter that the packages are for.
Result<InstallerSettings> read_pip_settings(const Caller& caller, const UntrustedPlaces& untrusted,
                                            const HostPath& python);

/// The user's file comes before the system's, over which it wins.
Result<InstallerSettings> read_uv_settings(const Caller& caller, const UntrustedPlaces& untrusted);

/// Where `path` leads. Fails if a sandbox could have written it.
Result<Resolved> resolve_trusted(const HostPath& path, const UntrustedPlaces& untrusted);

}  // namespace sandtrap
