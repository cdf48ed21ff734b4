// A client's way to a session's keeper.
#pragma once

#include "session/protocol.hpp"
#include "session/store/session.hpp"
#include "survey/caller.hpp"

namespace sandtrap {

/// The hidden verb by which sandtrap becomes a keeper. Its first client is on descriptor 3.
constexpr const char* kKeeperVerb = "__keeper";
constexpr int kFirstClientDescriptor = 3;
constexpr std::string_view kIdleVariable = "SANDTRAP_IDLE_TIMEOUT";

struct KeeperLink {
  sys::Channel channel;
  std::string route;  ///< The keeper's route_of().
  Plan sandbox;       ///< As far as the greeting tells.

  /// Starts the keeper if there is none.
  static Result<KeeperLink> open(const Session& session, const Caller& caller);

  /// The next message, which must have this tag.
  [[nodiscard]] Result<sys::Message> expect(std::string_view tag) const;
};

/// Ends the keeper and all that runs in the session, and returns once they are gone.
Result<> stop_keeper(const Session& session, bool saves_variables = true);

/// The same, but only if nothing is running.
void stop_keeper_if_idle(const Session& session);

/// Has a running keeper write Python's variables to the session. It gives up on an interpreter that
/// stays busy.
void save_variables(const Session& session);

}  // namespace sandtrap
