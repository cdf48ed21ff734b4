#include "inside/order.hpp"

#include <csignal>
#include <cstring>

namespace sandtrap {

Order Order::of(const Plan& plan, const Stdio& stdio, int supervisor) {
  Order order{plan.command, plan.environment, plan.directory, stdio, ::umask(0), 0, supervisor};
  ::umask(order.umask);
  order.tool_socket = plan.tool_socket;
  order.interpreter = plan.interpreter;
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTSTP}) {
    struct sigaction action {};
    if (::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN) {
      order.ignored_signals |= 1U << static_cast<unsigned>(signal);
    }
  }
  return order;
}

Result<> Order::send(const sys::Channel& channel) const {
  Strings fields{std::string(kTag), directory.str(), std::to_string(umask),
                 std::to_string(ignored_signals), ""};
  if (const auto& terminal = stdio.terminal) {
    fields.back().assign(reinterpret_cast<const char*>(&*terminal), sizeof *terminal);
  }
  std::vector descriptors{supervisor};
  for (const auto& [kind, fd] : stdio.sources) {
    fields.push_back(std::to_string(static_cast<int>(kind)));
    if (kind == StreamSource::Kind::descriptor) descriptors.push_back(fd);
  }
  descriptors.insert(descriptors.end(), stdio.attached.begin(), stdio.attached.end());
  fields.insert(fields.end(), {tool_socket, std::to_string(static_cast<int>(interpreter))});
  fields.push_back(std::to_string(environment.size()));
  for (const auto& [name, value] : environment) fields.insert(fields.end(), {name, value});
  fields.insert(fields.end(), command.begin(), command.end());
  return sys::send_message(channel, fields, std::move(descriptors));
}

Result<Order> Order::take_from(sys::Message& message) {
  const auto garbled = [] { return fail_with_errno(EBADMSG, "understand a command"); };
  const std::vector<int> descriptors = sys::numbers_of(message.descriptors());
  std::size_t used = 0;
  const auto next_descriptor = [&] {
    return used++ < descriptors.size() ? descriptors[used - 1] : -1;
  };

  Order order;
  order.supervisor = next_descriptor();
  order.directory = SandboxPath(message.take());
  order.umask = message.take_number<mode_t>();
  order.ignored_signals = message.take_number<std::uint32_t>();
  if (const std::string terminal = message.take(); terminal.size() == sizeof(TerminalSettings)) {
    std::memcpy(&order.stdio.terminal.emplace(), terminal.data(), terminal.size());
  }
  for (auto& [kind, fd] : order.stdio.sources) {
    const auto taken = message.take_choice(StreamSource::kLastKind);
    if (!taken) return garbled();
    kind = *taken;
    if (kind == StreamSource::Kind::descriptor) fd = next_descriptor();
  }
  while (used < descriptors.size()) order.stdio.attached.push_back(next_descriptor());
  order.tool_socket = message.take();
  const auto interpreter = message.take_choice(kLastInterpreter);
  if (!interpreter) return garbled();
  order.interpreter = *interpreter;
  const Strings variables = message.take_many(2 * message.take_number<std::size_t>());
  for (std::size_t i = 1; i < variables.size(); i += 2)
    order.environment[variables[i - 1]] = variables[i];
  order.command = message.take_rest();
  if (used != descriptors.size() || order.command.empty() ||
      order.tool_socket.find('/') != std::string::npos || !order.environment.contains("PATH")) {
    return garbled();
  }
  return order;
}

}  // namespace sandtrap
