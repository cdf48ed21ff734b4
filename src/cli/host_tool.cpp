#include "cli/host_tool.hpp"

#include "base/json.hpp"
#include "cli/console.hpp"
#include "supervise/outcome.hpp"
#include "sys/file.hpp"
#include "tools/client.hpp"

namespace sandtrap {
namespace {

constexpr std::string_view kHostToolUsage = R"(Usage: host-tool call NAME [JSON|-]
       host-tool search [WORD...]

Call a tool of the host, or list those that match. The output is JSON. A failure is
{"error": {"code", "message"}} on standard error, and exit status 1.
)";

ToolReply call_tool(const Environment& environment, const std::string& name, std::string input) {
  if (input == "-") input = sys::read_up_to(STDIN_FILENO, 2 * kLargestToolMessage).value_or("");
  if (input.size() > kLargestToolMessage)
    return ToolReply::failure(ToolFault::validation_error, "the input is larger than 1M");
  auto value = read_json(input);
  if (!value)
    return ToolReply::failure(ToolFault::validation_error, "the input is " + value.error().message);
  return ask_host(environment, {false, name, std::move(*value)});
}

}  // namespace

int host_tool(const Strings& arguments) {
  const Environment environment(environ);
  const std::string verb = arguments.empty() ? "" : arguments.front();
  ToolReply reply;
  if (verb == "search") {
    reply = ask_host(environment, {true, join(std::span(arguments).subspan(1), " "), {}});
  } else if (verb == "call" && (arguments.size() == 2 || arguments.size() == 3)) {
    reply = call_tool(environment, arguments[1], arguments.size() == 3 ? arguments[2] : "{}");
  } else if (verb == "--help" || verb == "-h") {
    return print_and_finish(kHostToolUsage);
  } else {
    std::ignore = sys::write_all(STDERR_FILENO, kHostToolUsage);
    return exit_status::kOwnFailure;
  }
  if (!reply.fault) return print_and_finish(to_json(reply.output));
  std::ignore = sys::write_all(STDERR_FILENO, reply.line());
  return exit_status::kRefusal;
}

}  // namespace sandtrap
