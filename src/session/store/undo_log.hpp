// What takes back the latest applications in one workspace. docs/formats.md describes it.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "changes/scan.hpp"
#include "session/store/info.hpp"
#include "survey/caller.hpp"

namespace sandtrap {

constexpr std::size_t kMostUndone = 10;
constexpr std::chrono::days kLongestUndoable{7};

struct UndoEntry {
  std::string name;
  Fd directory;
  std::string session;
  Timestamp applied = 0;
  std::vector<Tree> trees;
  bool is_unfinished = false;  ///< The application was interrupted, or is still going on.
  bool is_outdated = false;    ///< A later application could not be recorded.

  [[nodiscard]] Result<Layer> open_layer(const Tree& tree) const;
};

/// While this object lives, no other process applies or undoes in the workspace.
class UndoLog {
 public:
  /// Calls `on_wait` if another process has it. It works on a full disk too.
  static Result<UndoLog> lock(const Caller& caller, const HostPath& workspace,
                              const std::function<void()>& on_wait);

  /// Whether anything was ever applied there that is not forgotten yet.
  static Result<bool> exists(const Caller& caller, const HostPath& workspace);

  /// Removes the logs of workspaces in which nothing has been applied for too long.
  static void sweep(const Caller& caller);

  /// The newest first.
  [[nodiscard]] Result<std::vector<UndoEntry>> entries() const;

  /// Saves what applying `layers` will replace. If that fails, the earlier entries are marked as
  /// outdated.
  [[nodiscard]] Result<UndoEntry> begin(const std::string& session,
                                        const ScannedLayers& layers) const;
  /// Once they are applied. It also forgets the oldest entries.
  Result<> finish(const UndoEntry& entry, const ScannedLayers& layers) const;

  Result<> remove(const std::string& name) const;

 private:
  UndoLog(HostPath workspace, Fd state, Result<Fd> directory)
      : workspace_(std::move(workspace)),
        state_(std::move(state)),
        directory_(std::move(directory)) {}

  [[nodiscard]] Result<Strings> names() const;
  [[nodiscard]] Result<UndoEntry> open(const std::string& name) const;
  [[nodiscard]] Result<UndoEntry> make_draft(const std::string& session,
                                             const ScannedLayers& layers) const;
  [[nodiscard]] Result<UndoEntry> record(const std::string& session,
                                         const ScannedLayers& layers) const;

  HostPath workspace_;
  Fd state_;
  Result<Fd> directory_;  ///< Or why it could not be made.
};

}  // namespace sandtrap
