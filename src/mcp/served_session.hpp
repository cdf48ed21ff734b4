// The one session that a server's tools work in.
#pragma once

#include <optional>
#include <string>

#include "app/profiles.hpp"
#include "mcp/job.hpp"
#include "session/store/registry.hpp"

namespace sandtrap::mcp {

class ServedSession {
 public:
  /// Without a `name`, it is a temporary one that this process owns. Its sandbox is built at once,
  /// so that a policy which cannot hold stops the server from starting.
  static Result<ServedSession> open(const Caller& caller, const std::optional<std::string>& name,
                                    const PolicyRequest& request);

  [[nodiscard]] const SessionSettings& settings() const { return settings_; }

  /// Calls find it by name, and another of that name could have any policy.
  Result<> check_still_there() const;

  /// Removes it if it is temporary.
  Result<> close() const;

 private:
  ServedSession(Registry registry, Session session, SessionSettings settings, bool is_temporary)
      : registry_(std::move(registry)),
        session_(std::move(session)),
        settings_(std::move(settings)),
        is_temporary_(is_temporary) {}

  Registry registry_;
  Session session_;
  SessionSettings settings_;
  bool is_temporary_;
};

}  // namespace sandtrap::mcp
