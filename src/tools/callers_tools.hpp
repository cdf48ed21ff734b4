// Tools that the calling program serves itself, over --tools-fd.
#pragma once

#include <map>
#include <memory>

#include "policy/policy.hpp"
#include "tools/line_socket.hpp"
#include "tools/pending_call.hpp"

namespace sandtrap {

class CallersTools {
 public:
  explicit CallersTools(LineSocket socket) : socket_(std::move(socket)) {}

  /// Waits for the declarations.
  static Result<std::unique_ptr<CallersTools>> open(int descriptor);

  [[nodiscard]] const std::vector<Tool>& declared() const { return declared_; }
  void watch(sys::Poller& poller);
  std::unique_ptr<PendingCall> start(const Tool& tool, const Value& input);

 private:
  class Call;

  Result<> read_declarations();
  void take_answers();
  [[nodiscard]] bool is_usable() const;

  LineSocket socket_;
  std::vector<Tool> declared_;
  std::int64_t last_id_ = 0;
  std::map<std::int64_t, std::optional<ToolReply>> replies_;
  bool is_garbled_ = false;
};

}  // namespace sandtrap
