#pragma once

#include <optional>

#include "sys/poller.hpp"
#include "tools/protocol.hpp"

namespace sandtrap {

/// A tool at work. Destroying this ends the work.
class PendingCall {
 public:
  PendingCall() = default;
  PendingCall(PendingCall&&) = delete;
  virtual ~PendingCall() = default;

  virtual void watch(sys::Poller& poller) = 0;
  /// Nothing while the work goes on.
  virtual std::optional<ToolReply> take_reply() = 0;
};

}  // namespace sandtrap
