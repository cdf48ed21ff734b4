#include "session/keeper/keeper.hpp"

#include <sys/socket.h>

#include <tuple>

#include "confine/identity.hpp"
#include "inside/order.hpp"
#include "session/keeper/admission.hpp"
#include "session/protocol.hpp"
#include "sys/file.hpp"
#include "tools/server.hpp"

namespace sandtrap {
namespace {

using namespace std::chrono_literals;

constexpr Duration kIdleCheckInterval = 1s;
// Whoever stops a keeper kills it a little later.
constexpr Duration kPatienceWithSaving = 60s;
constexpr int kKilled = exit_status::kSignalBase + SIGKILL;

/// Closing it would kill a server with SIGPIPE at its next line of log.
void discard_output(Fd& output) {
  std::array<char, 65536> bytes;
  const ssize_t count = ::read(output.get(), bytes.data(), bytes.size());
  if (count == 0 || (count < 0 && errno != EAGAIN)) output.close();
}

}  // namespace

Keeper::Keeper(Parts parts)
    : parts_(std::move(parts)),
      sandbox_(*parts_.running.sandbox),
      database_(Database::open(parts_.session, sys::Durability::lazy)),
      lasting_(
          Interpreter::lasting,
          {parts_.plan, sandbox_, [this](const Order& order) { return order_from_init(order); }}),
      fresh_(Interpreter::fresh, {parts_.plan, sandbox_,
                                  [this](const Order& order) { return order_from_init(order); }}) {}

void Keeper::serve(sys::Channel first_client) {
  if (!database_ && database_.error().code == ErrorCode::unsupported_format) {
    std::ignore = sys::send_message(first_client, fields_of(database_.error()));
    return;
  }
  sandbox_.resources().pause();
  greet(std::move(first_client));
  while (!is_leaving_ && !sandbox_.has_ended()) {
    sys::Poller poller;
    watch(poller);
    if (const auto waited = poller.wait(); !waited) give_up(waited.error());
    clients_.remove_if([](const auto& client) { return client->is_gone(); });
    unread_outputs_.remove_if([](const Fd& output) { return !output; });
  }
  close_down();
}

void Keeper::watch_sandbox(sys::Poller& poller) {
  poller.when_readable(sandbox_.channel().fd(), [this] { hear_init(); });
  if (auto& listener = parts_.running.listener)
    listener->watch(poller, [this](const Denial& denial) { note_for_all(denial); });
  sandbox_.watch(poller, [this](LimitKind limit) {
    fatal_limit_ = limit;
    is_leaving_ = true;
  });
  lasting_.watch(poller);
  fresh_.watch(poller);
}

void Keeper::watch(sys::Poller& poller) {
  watch_sandbox(poller);
  if (!lasting_.is_saving()) {
    for (const auto& client : std::exchange(awaiting_save_, {}))
      std::ignore = sys::send_message(client->channel(), {tag::kSave});
  }
  for (const auto& client : clients_) {
    poller.when_readable(client->channel().fd(), [this, client] { hear(*client); });
    client->watch_cpu_time(poller);
    if (const auto due = client->history_due()) {
      poller.at(*due, [this, client] {
        if (client->is_at_work()) write_history(*client);
      });
    }
  }
  for (Fd& output : unread_outputs_)
    poller.when_readable(output.get(), [&] { discard_output(output); });
  poller.when_readable(parts_.socket, [this] { accept(); });
  poller.when_readable(parts_.signals.fd(), [this] { take_signal(); });
  poller.at(next_idle_check_, [this] { check_for_idleness(); });
}

void Keeper::take_signal() {
  const auto arrival = parts_.signals.take();
  if (arrival && arrival->signal == SIGQUIT) keeps_variables_ = false;
  is_leaving_ = true;
}

/// Commands share the sandbox, so there is no telling which of them was refused.
void Keeper::note_for_all(const Denial& denial) {
  for (const auto& client : clients_) {
    if (client->is_at_work()) client->note(denial);
  }
}

void Keeper::pass_on_network_denials() {
  for (const Denial& denial : sandbox_.take_denials()) note_for_all(denial);
}

void Keeper::accept() {
  // The client then starts a keeper for the new directory.
  is_leaving_ = is_leaving_ || (parts_.workspace.was_replaced() && !is_busy());
  if (is_leaving_) return;
  sys::Channel channel(Fd(::accept4(parts_.socket, nullptr, nullptr, SOCK_CLOEXEC)));
  if (is_owner_outside_any_sandbox(channel.fd())) return greet(std::move(channel));
  const Error refusal{ErrorCode::permission_denied,
                      "a session serves only its owner, from outside any sandbox",
                      "run sandtrap in the container in which the session was started"};
  std::ignore = sys::send_message(channel, fields_of(refusal));
}

void Keeper::greet(sys::Channel channel) {
  if (sys::set_nonblocking(channel.fd()) && sys::send_message(channel, greeting_of(parts_.plan))) {
    clients_.push_back(std::make_shared<ClientConnection>(std::move(channel)));
  }
}

void Keeper::hear(ClientConnection& client) {
  last_use_ = Clock::now();
  auto message = sys::receive_message(client.channel());
  if (message && !*message) message = fail_with_errno(EPIPE, "hear the client");
  auto obeyed = message ? obey(client, **message) : Failure(message.error());
  if (obeyed) return;
  std::ignore = sys::send_message(client.channel(), fields_of(obeyed.error()));
  client.dismiss();
  if (!client.is_at_work()) return;
  client.signal_all(SIGKILL);
  conclude(client, kKilled);
}

Result<> Keeper::obey(ClientConnection& client, sys::Message& message) {
  const std::string tag = message.take();
  if (!client.is_at_work()) {
    if (tag == Order::kTag) return start_command(client, message);
    if (tag == tag::kFiles) return lend_files(client, message);
    if (tag == tag::kDrain)
      std::ranges::move(message.descriptors(), std::back_inserter(unread_outputs_));
    if (tag == tag::kSave) {
      lasting_.request_save();
      awaiting_save_.push_back(
          *std::ranges::find(clients_, &client, &std::shared_ptr<ClientConnection>::get));
    }
    if (tag == tag::kRest) is_leaving_ = is_leaving_ || (!has_processes_ && clients_.size() == 1);
    if (tag == tag::kRest && !is_leaving_) client.dismiss();
    return {};
  }
  if (tag == tag::kSignal) client.signal_all(message.take_number<int>());
  if (tag == tag::kKill) client.signal_all(SIGKILL);
  if (tag == tag::kFinish) conclude(client, message.take_number<int>());
  return {};
}

bool Keeper::anyone_at_work() const {
  return std::ranges::any_of(clients_, [](const auto& client) { return client->is_at_work(); });
}

bool Keeper::is_busy() const {
  const std::size_t at_rest = lasting_.processes_at_rest() + fresh_.processes_at_rest();
  if (anyone_at_work()) return true;
  return has_processes_ && (at_rest == 0 || sandbox_.resources().processes().count() > 1 + at_rest);
}

Result<> Keeper::make_current() {
  if (parts_.workspace.was_replaced()) {
    return fail(ErrorCode::invalid_path,
                "the session is running in a workspace that the host has since replaced",
                formatted("sandtrap session stop {}", parts_.session.name()));
  }
  guards_ = TRY(parts_.current_guards());
  pass_on_network_denials();
  has_unrecorded_changes_ = true;
  Renewal& renewal = parts_.running.renewal;
  return parts_.workspace.follow({is_busy() ? Activity::busy : Activity::idle, !anyone_at_work(),
                                  renewal.root(), [&]() -> Result<> {
                                    TRY(parts_.workspace.catch_up(parts_.plan, guards_));
                                    return renewal.renew(guards_);
                                  }});
}

void Keeper::write_history(ClientConnection& client) {
  // The disk may have room again. If not, a reader may have the database to itself for long.
  if (!database_) database_ = Database::open(parts_.session, sys::Durability::lazy, 0ms);
  const auto id =
      database_ ? database_->put(client.history_id(), client.work()) : Failure(database_.error());
  client.note_history(id ? std::optional(*id) : std::nullopt);
}

Result<std::shared_ptr<LedJob>> Keeper::order_from_init(const Order& order) {
  TRY(order.send(sandbox_.channel()));
  if (!std::exchange(has_processes_, true)) sandbox_.resources().resume();
  return awaiting_leader_.emplace_back(std::make_shared<LedJob>());
}

Result<> Keeper::open_tool_socket(ClientConnection& client, const Order& order) const {
  std::pair<Fd, Fd> made;
  TRY(as_the_sandbox(parts_.plan.identity, [&]() -> Result<> {
    made = TRY(ToolServer::make_listener(parts_.running.renewal.root(), order.tool_socket));
    return {};
  }));
  client.own_socket(std::move(made.second), order.tool_socket);
  return send(sys::Channel(TRY(sys::duplicate(order.supervisor))), {Report::Kind::tools},
              {made.first.get()});
}

Result<> Keeper::start_command(ClientConnection& client, sys::Message& message) {
  Order order = TRY(Order::take_from(message));
  TRY(make_current());
  if (!order.tool_socket.empty()) TRY(open_tool_socket(client, order));
  const Limit<Duration> cpu_time = parts_.session.info().policy.cpu_time;
  if (order.interpreter == Interpreter::none) {
    client.follow(TRY(order_from_init(order)), cpu_time);
  } else {
    const auto call = TRY(WarmCall::accept(order, parts_.plan, parts_.running.renewal.root()));
    (order.interpreter == Interpreter::fresh ? fresh_ : lasting_).submit(call);
    client.follow(call, cpu_time);
  }
  message.descriptors().clear();
  client.begin_work(
      {order.interpreter == Interpreter::none ? "run" : "python", std::move(order.command)});
  return {};
}

Result<> Keeper::lend_files(ClientConnection& client, sys::Message& message) {
  TRY(make_current());
  client.begin_work({message.take(), message.take_rest()});
  Strings answer{tag::kFiles, std::to_string(sandbox_.resources().room_on_disk().count)};
  for (const auto* steps : {&parts_.plan.steps, &std::as_const(guards_)}) {
    for (const Step& step : *steps) {
      if (!step.is<step::Pin>()) answer.push_back(step.dest.str());
    }
  }
  return sys::send_message(client.channel(), answer, {parts_.running.renewal.root()});
}

void Keeper::conclude(ClientConnection& client, int exit_code) {
  record_changes();
  pass_on_network_denials();
  SupervisedSandbox::Summary summary;
  summary.outlived_limit = sandbox_.resources().take_outlived_limit();
  summary.was_killed = is_leaving_ || sandbox_.has_ended();
  summary.fatal_limit = fatal_limit_;
  if (parts_.cgroup != nullptr && parts_.cgroup->ran_out_of_memory())
    summary.fatal_limit = LimitKind::memory;
  // A full disk must not keep anyone from running the command that frees it.
  client.end_work(exit_code);
  write_history(client);
  if (!client.history_id()) {
    summary.warning =
        "the session's history could not be written; is the state directory's disk full?";
  }
  if (parts_.workspace.is_out_of_room()) {
    summary.warning =
        "the state directory's disk is full, so the session's copy lacks the host's latest edits";
  }
  client.conclude(std::move(summary));
}

void Keeper::record_changes() {
  if (has_unrecorded_changes_) parts_.workspace.record();
  has_unrecorded_changes_ = has_processes_ || anyone_at_work();
}

void Keeper::hear_init() {
  const auto received = receive_report(sandbox_.channel());
  if (!received) return give_up(received.error());
  if (!*received) {
    is_leaving_ = true;
    return;
  }
  const Report& report = (*received)->report;
  last_use_ = Clock::now();
  if (report.kind == Report::Kind::spawned && !awaiting_leader_.empty()) {
    awaiting_leader_.front()->on_spawned(sandbox_.resources().processes(), report.value);
    awaiting_leader_.pop_front();
  } else if (report.kind == Report::Kind::failed) {
    for (const auto& client : clients_)
      std::ignore = sys::send_message(client->channel(), fields_of(report.error));
  } else if (report.kind == Report::Kind::quiet && awaiting_leader_.empty()) {
    has_processes_ = false;
    sandbox_.resources().pause();
    if (!anyone_at_work()) record_changes();
  }
}

void Keeper::check_for_idleness() {
  next_idle_check_ = Clock::now() + std::min(kIdleCheckInterval, parts_.idle_timeout);
  const auto info = sys::status_if_present(parts_.session.fd(), Session::kInfoFile);
  const bool was_deleted = info && !*info;
  const bool is_idle =
      clients_.empty() && Clock::now() - last_use_ >= parts_.idle_timeout && !is_busy();
  keeps_variables_ = keeps_variables_ && !was_deleted;
  is_leaving_ = is_leaving_ || was_deleted || is_idle;
}

void Keeper::give_up(const Error& reason) {
  failure_ = within("the session's keeper failed", reason).value();
  is_leaving_ = true;
}

void Keeper::save_variables() {
  const Instant deadline = Clock::now() + kPatienceWithSaving;
  lasting_.end_calls();
  fresh_.end_calls();
  lasting_.request_save();
  while (lasting_.is_saving() && keeps_variables_ && !fatal_limit_ && !sandbox_.has_ended() &&
         Clock::now() < deadline) {
    sys::Poller poller;
    watch_sandbox(poller);
    poller.when_readable(parts_.signals.fd(), [this] { take_signal(); });
    poller.at(deadline, [] {});
    if (!lasting_.is_saving() || !poller.wait()) return;
  }
}

void Keeper::close_down() {
  // From here on, a new client starts the next keeper, which waits for this one's lock.
  ::unlinkat(parts_.session.fd(), kKeeperSocket, 0);
  save_variables();
  sandbox_.kill();
  if (const auto ended = sandbox_.collect({}); !ended) failure_ = ended.error();
  for (const auto& client : clients_) {
    // Or its command would seem to have been killed.
    if (failure_) std::ignore = sys::send_message(client->channel(), fields_of(*failure_));
    if (client->is_at_work()) conclude(*client, kKilled);
  }
  record_changes();
}

}  // namespace sandtrap
