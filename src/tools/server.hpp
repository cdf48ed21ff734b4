// The host's side of a command's tool calls. Whatever arrives here is untrusted.
#pragma once

#include <functional>
#include <list>
#include <memory>

#include "policy/policy.hpp"
#include "supervise/services.hpp"
#include "tools/callers_tools.hpp"
#include "tools/line_socket.hpp"
#include "tools/rate_limiter.hpp"

namespace sandtrap {

struct ToolRecord {
  std::string name;
  std::string input;  ///< Its beginning, as JSON.
  Duration took;
  const ToolReply& reply;
  bool is_declared;
};

class ToolServer final : public ToolService {
 public:
  struct Settings {
    std::vector<Tool> tools;  ///< Those without a command are the caller's.
    /// Made anew for each call. A copy that lasted would be in init's memory too.
    std::function<Strings()> environment;
    CallersTools* callers_tools;
    std::function<void(const ToolRecord&)> record;
  };

  explicit ToolServer(Settings settings) : settings_(std::move(settings)) {}

  void listen_on(Fd listener) override { listener_ = std::move(listener); }
  void watch(sys::Poller& poller) override;
  void close() override;

 private:
  struct Conversation {
    LineSocket socket;
    Instant started;
    Instant due;
    std::optional<ToolRequest> request = {};
    const Tool* tool = nullptr;
    std::unique_ptr<PendingCall> call = {};
    bool is_answered = false;
  };

  void accept();
  void advance(Conversation& conversation);
  std::optional<ToolReply> begin(Conversation& conversation,
                                 const std::optional<std::string>& line);
  std::optional<ToolReply> start_call(Conversation& conversation, const ToolRequest& request) const;
  void answer(Conversation& conversation, ToolReply reply) const;

  Settings settings_;
  Fd listener_;
  std::list<Conversation> conversations_;
  RateLimiter rate_limiter_;
  bool has_recorded_flood_ = false;
};

}  // namespace sandtrap
