// Asking git about a session's new commits. Git reads objects that a sandbox wrote, so it runs in a
// sandbox itself, on a git directory that has none of the session's settings.
#pragma once

#include <string>
#include <vector>

#include "changes/scan.hpp"
#include "session/store/session.hpp"
#include "survey/caller.hpp"

namespace sandtrap {

struct Commit {
  struct File {
    std::string status;  ///< As git spells it: A, M, D and so on.
    std::string path;
  };

  std::string repository;  ///< Its git directory; empty for the workspace's own.
  std::string id;
  std::string subject;
  std::vector<File> files;
};

struct CommitList {
  std::vector<Commit> commits;  ///< The newest first.
  Strings gaps;                 ///< Says which commits are not listed, and why.
};

CommitList list_new_commits(const Caller& caller, const Session& session,
                            const ScannedLayers& layers);

/// Fails if the host has pruned history on which the new commits build.
Result<> check_history_is_whole(const Caller& caller, const Session& session,
                                const ScannedLayers& layers);

}  // namespace sandtrap
