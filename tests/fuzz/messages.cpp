// Packets on the channels: to and from init, from a broker's worker, to and from a keeper, and
// from a warm interpreter.
#include "inside/messages.hpp"

#include "base/encoding.hpp"
#include "harness.hpp"
#include "inside/order.hpp"
#include "network/worker_messages.hpp"
#include "session/keeper/interpreter_message.hpp"
#include "session/protocol.hpp"
#include "sys/message.hpp"
#include "targets.hpp"

namespace sandtrap::fuzz {
namespace {

struct Wire {
  std::pair<sys::Channel, sys::Channel> ends = must(sys::Channel::make_pair());

  [[nodiscard]] const sys::Channel& near() const { return ends.first; }
  [[nodiscard]] const sys::Channel& far() const { return ends.second; }

  /// The end at which `packet` now waits.
  [[nodiscard]] const sys::Channel& carrying(std::string_view packet) const {
    must(near().send(packet));
    return far();
  }
  [[nodiscard]] sys::Message message() const { return must(sys::receive_message(far())).value(); }
};

void try_request(const Wire& wire, std::string_view packet) {
  const auto request = receive_request(wire.carrying(packet)).value_or(std::nullopt);
  if (!request) return;
  insist(request->kind <= Request::Kind::unpark);
  must(send(wire.near(), *request));
  const Request again = must(receive_request(wire.far())).value();
  insist(again.kind == request->kind && again.signal == request->signal);
}

void try_report(const Wire& wire, std::string_view packet) {
  const auto received = receive_report(wire.carrying(packet));
  if (!received) return;
  const Report& report = received->value().report;
  insist(report.kind <= Report::kLastKind && report.error.code <= kLastErrorCode);
  must(send(wire.near(), report));
  const Report again = must(receive_report(wire.far())).value().report;
  insist(again.kind == report.kind && again.value == report.value);
  insist(again.usage.cpu == report.usage.cpu &&
         again.usage.peak_memory == report.usage.peak_memory);
  insist(again.error.code == report.error.code &&
         report.error.message.starts_with(again.error.message));
}

void try_worker_message(const Wire& wire, std::string_view packet) {
  const auto message = receive_from_worker(wire.carrying(packet)).value_or(std::nullopt);
  if (!message) return;
  std::string shown;
  if (const auto* refusal = std::get_if<NetworkRefusal>(&*message))
    shown = refusal->target + refusal->hint;
  if (const auto* error = std::get_if<Error>(&*message)) shown = error->message + error->hint;
  insist(printable(shown) == shown);
}

void try_interpreter_news(const Wire& wire, std::string_view packet) {
  using Kind = InterpreterMessage::Kind;
  const auto news = InterpreterMessage::parse(packet);
  if (!news) return;
  // Zero stands for a call that has no process yet.
  insist((news->process > 0) == (news->kind == Kind::started || news->kind == Kind::died));
  insist((news->call > 0) == (news->kind == Kind::started || news->kind == Kind::ended));
  insist(news->usage.cpu >= Duration::zero());
  // The keeper passes it on, and must not be made to say what a supervisor takes for garbled.
  must(send(wire.near(), Report{Report::Kind::ended, news->wait_status, {}, news->usage}));
  insist(must(receive_report(wire.far())).value().report.value == news->wait_status);
}

void try_framing(const Wire& wire, std::string_view packet, Strings fields) {
  if (const auto message = sys::receive_message(wire.carrying(packet)))
    insist(join(message->value().fields(), "").size() < packet.size());

  // With this, some fit a packet and some need a memfd.
  fields.emplace_back(sys::Channel::kLargestPacket - 64, 'x');
  must(sys::send_message(wire.near(), fields));
  sys::Message again = wire.message();
  insist(again.fields() == fields && again.descriptors().empty());
}

void try_order(const Wire& wire, const Strings& fields, std::size_t descriptor_count) {
  std::vector<Fd> descriptors(descriptor_count);
  for (Fd& descriptor : descriptors) descriptor = must(sys::duplicate(wire.near().fd()));
  sys::Message message(fields, std::move(descriptors));
  const auto order = Order::take_from(message);
  if (!order) return;
  insist(order->interpreter <= Interpreter::fresh);
  for (const auto& [kind, fd] : order->stdio.sources) {
    insist(kind <= StreamSource::Kind::terminal);
    insist((kind == StreamSource::Kind::descriptor) == (fd >= 0));
  }

  must(order->send(wire.near()));
  sys::Message sent = wire.message();
  insist(sent.take() == Order::kTag && sent.descriptors().size() == descriptor_count);
  const Order again = must(Order::take_from(sent));
  insist(again.command == order->command && again.environment == order->environment);
  insist(again.directory == order->directory && again.tool_socket == order->tool_socket);
}

template <typename Take>
auto taken_from(const Strings& fields, const Take& take) {
  sys::Message message(fields, {});
  message.take();
  return take(message);
}

void try_keepers_words(const Strings& fields) {
  const Error error = taken_from(fields, take_error);
  insist(error.code <= kLastErrorCode);
  insist(fields_of(taken_from(fields_of(error), take_error)) == fields_of(error));

  const Strings summary = fields_of(taken_from(fields, take_summary));
  insist(fields_of(taken_from(summary, take_summary)) == summary);

  std::string route;
  const auto take_plan = [&](sys::Message& message) { return take_greeting(message, route); };
  const auto plan = taken_from(fields, take_plan);
  if (!plan) return;
  insist(plan->workspace.mode <= WorkspaceMode::ro);
  insist(greeting_of(must(taken_from(greeting_of(*plan), take_plan))) == greeting_of(*plan));
}

}  // namespace

void try_messages(std::string_view bytes) {
  const std::string_view packet = bytes.substr(0, sys::Channel::kLargestPacket);
  // An empty packet reads as the end of the connection.
  if (packet.empty()) return;
  const auto pieces = split(packet, '\0');
  const Strings fields(pieces.begin(), pieces.end());
  const Wire wire;
  try_request(wire, packet);
  try_report(wire, packet);
  try_worker_message(wire, packet);
  try_interpreter_news(wire, packet);
  try_framing(wire, packet, fields);
  for (const std::size_t descriptors : {0U, 2U, 5U}) try_order(wire, fields, descriptors);
  try_keepers_words(fields);
}

}  // namespace sandtrap::fuzz
