// The one session that a server's tools work in.
#pragma once

#include <optional>
#include <string>

#include "app/profiles.hpp"
#include "mcp/job.hpp"
#include "session/store/registry.hpp"

namespace sandtrap::mcp {

struct ServedSession {
  Registry registry;
  Session session;
  SessionSettings settings;
  bool is_temporary;

  /// Without a `name`, it is a temporary one that this process owns. Its sandbox is built at once,
  /// so that a policy which cannot hold stops the server from starting.
  static Result<ServedSession> open(const Caller& caller, const std::optional<std::string>& name,
                                    const PolicyRequest& request);

  /// Calls find the session by name, and a new session of that name could have any policy.
  Result<> check_still_there() const;

  /// Removes the session if it is temporary.
  Result<> close() const;
};

}  // namespace sandtrap::mcp
