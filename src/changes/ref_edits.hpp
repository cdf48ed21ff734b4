// What a sandbox did to a repository's refs, apart from how git stores them. Either side may pack,
// compact or expire at any time, so the files themselves cannot be compared.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "git/refs.hpp"

namespace sandtrap {

/// The values are those of git::Refs.
struct RefEdit {
  std::optional<std::string> base;  ///< Nothing if it is not known what the sandbox saw.
  std::string ours;
  std::string peeled = {};  ///< What `ours` leads to, if it is an annotated tag.
  /// Where the host had it checked out when the sandbox changed it; see Checkouts.
  std::optional<std::string> checkouts = {};

  static RefEdit to(const git::RefStore& store, const std::string& name,
                    std::optional<std::string> base);
};

/// The host's log loses what only `base` has, and gains what only `ours` has.
struct LogEdit {
  git::Log base;
  git::Log ours;
};

struct RefEdits {
  std::map<std::string, RefEdit> refs;
  std::map<std::string, LogEdit> logs;
  /// Of the layer's files that hold these edits. Nothing if its files do not hold them.
  std::optional<std::uint64_t> fingerprint;

  [[nodiscard]] bool empty() const { return refs.empty() && logs.empty(); }
};

/// By the git directory's path, with a slash after it.
using RefEditsByDirectory = std::map<std::string, RefEdits>;

struct RefMerge {
  git::FileUpdates updates;  ///< They settle any conflict in the sandbox's favour.
  std::map<std::string, std::string> conflicts;  ///< By ref: what the host has done to it.
  RefEdits reversal;                             ///< What takes the updates back.
};

Result<RefMerge> merge_refs(const RefEdits& edits, const git::RefStore& host);

/// Empty if there are none.
std::string serialised_ref_edits(const RefEditsByDirectory& edits);
Result<RefEditsByDirectory> parse_ref_edits(std::string_view text);

}  // namespace sandtrap
