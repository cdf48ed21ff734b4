#include "tools/client.hpp"

#include <sys/socket.h>

#include "base/json.hpp"
#include "plan/support_files.hpp"
#include "sys/socket.hpp"
#include "tools/line_socket.hpp"

namespace sandtrap {

ToolReply ask_host(const Environment& environment, const ToolRequest& request) {
  const auto path = environment.get(support::kToolsVariable);
  if (!path)
    return ToolReply::failure(ToolFault::permission_error, "this sandbox was given no tools");
  auto connection = sys::connect_to(AT_FDCWD, std::string(*path), SOCK_STREAM);
  if (!connection) return ToolReply::failure(ToolFault::internal_error, connection.error().message);

  // The host refuses a request that is too large before its end, and says so.
  const std::string line = request.line();
  ::send(connection->get(), line.data(), line.size(), MSG_NOSIGNAL);
  LineSocket socket(std::move(*connection), SIZE_MAX - 1);
  std::optional<std::string> answer;
  while (!(answer = socket.take_line()) && !socket.has_ended()) {
    sys::Poller poller;
    socket.watch(poller, [] {});
    if (!poller.wait()) break;
  }
  return ToolReply::from(parse_json(answer.value_or("")).value_or(Value()))
      .value_or(ToolReply::failure(ToolFault::internal_error, "the host did not answer"));
}

}  // namespace sandtrap
