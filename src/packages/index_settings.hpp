// The package index that the user's own settings name, whether they are pip's or uv's.
#pragma once

#include "plan/support_files.hpp"
#include "survey/caller.hpp"
#include "survey/untrusted.hpp"

namespace sandtrap {

struct IndexSettings {
  /// pip's options, by their long names. A list has spaces between its items.
  std::map<std::string, std::string> options;

  /// Without credentials. Empty for the installer's default.
  [[nodiscard]] std::string description() const;
  /// The same settings for either installer, with the caller's proxy and certificates.
  [[nodiscard]] Variables variables(const Caller& caller) const;
  /// The files and directories that they name, and the caller's .netrc.
  [[nodiscard]] std::vector<HostPath> files(const Caller& caller) const;
};

/// Fails where a setting comes from, or names, a place that a sandbox could have written.
Result<IndexSettings> read_index_settings(const Caller& caller, const UntrustedPlaces& untrusted);

/// Takes USER:PASSWORD@ out of every URL.
std::string without_credentials(std::string_view text);

}  // namespace sandtrap
