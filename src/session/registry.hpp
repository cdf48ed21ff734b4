// The directory that holds all of a user's sessions.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "host/caller.hpp"
#include "session/session.hpp"

namespace sandtrap {

Result<> check_session_name(const std::string& name);

class Registry {
 public:
  /// Fills a new session, which nobody else can see yet, and returns its manifest.
  using Filler = std::function<Result<sys::Manifest>(const Session&)>;

  /// How many automatic sessions stay, for how long, and how large they may be together.
  static constexpr std::size_t kMostAutomatic = 50;
  static constexpr std::chrono::hours kLongestKept{7 * 24};
  static constexpr Bytes kLargestKept{std::uint64_t{2} << 30U};

  /// Creates nothing.
  static Result<Registry> locate(const Caller& caller);

  /// Creates the directory, and checks that it can be written.
  static Result<Registry> establish(const Caller& caller);

  [[nodiscard]] Result<Session> open(const std::string& name) const;
  [[nodiscard]] Strings names() const;

  /// Those that can be read, the newest first.
  [[nodiscard]] std::vector<Session> list() const;

  /// It appears whole or not at all. An empty `name` gets an automatic one. Its files belong to
  /// `owner`.
  [[nodiscard]] Result<Session> create(const std::string& name, SessionInfo info,
                                       const Actor& owner, const Filler& fill) const;

  /// Stops its keeper first. It works on a session that cannot be read, too, and clears away what
  /// killed processes left.
  Result<> remove(const std::string& name) const;

  /// Removes the automatic sessions beyond the bounds above, but never the newest or one in use;
  /// those whose owner has gone; and what killed processes left. Returns the names.
  Strings prune() const;  // NOLINT(modernize-use-nodiscard)

 private:
  Registry(HostPath path, uid_t user) : path_(std::move(path)), user_(user) {}

  [[nodiscard]] Result<Fd> open_directory(const std::string& name) const;
  [[nodiscard]] Result<std::string> publish(const HostPath& draft, const std::string& name) const;
  [[nodiscard]] Result<> remove_opened(const Session& session) const;
  void remove_abandoned() const;

  HostPath path_;
  uid_t user_;
};

}  // namespace sandtrap
