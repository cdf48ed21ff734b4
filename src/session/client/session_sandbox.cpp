#include "session/client/session_sandbox.hpp"

#include <sys/socket.h>

#include "inside/order.hpp"
#include "supervise/supervisor.hpp"

namespace sandtrap {
namespace {

/// One command's share of a session's sandbox.
class SessionSandbox final : public SupervisedSandbox {
 public:
  SessionSandbox(const KeeperLink& keeper, sys::Channel leader)
      : keeper_(keeper), leader_(std::move(leader)) {}

  [[nodiscard]] const sys::Channel& channel() const override { return leader_; }

  Result<> take(ReceivedReport received) override {
    if (received.report.kind == Report::Kind::ended) {
      has_ended_ = true;
      usage_ = received.report.usage;
    }
    return {};
  }

  void watch(sys::Poller& poller, const EndRun& /*end_run*/) override {
    poller.when_hung_up(leader_.fd(), [this] { has_ended_ = true; });
    poller.when_readable(keeper_.channel.fd(), [this] { has_ended_ = true; });
  }

  [[nodiscard]] bool has_ended() const override { return has_ended_; }
  void signal_all(int signal) override { tell({tag::kSignal, std::to_string(signal)}); }

  void kill() override {
    tell({tag::kKill});
    has_ended_ = true;
  }

  Result<Summary> collect(const Outcome& so_far) override {
    const bool has_status =
        so_far.exit_code || so_far.signal || so_far.error || so_far.ended_by_limit;
    tell({tag::kFinish,
          std::to_string(has_status ? so_far.status() : exit_status::kSignalBase + SIGKILL)});
    sys::Message answer = TRY(keeper_.expect(tag::kSummary));
    Summary summary = take_summary(answer);
    summary.was_killed = true;
    summary.usage = {{}, std::max(usage_.cpu, summary.usage.cpu), usage_.peak_memory};
    return summary;
  }

  void keep_reading(const std::vector<Fd>& outputs) override {
    if (!outputs.empty()) tell({tag::kDrain}, sys::numbers_of(outputs));
  }

 private:
  /// A keeper that cannot be told is hung up on, which makes it end the command. Its channel then
  /// says so, as it does if the keeper is gone.
  void tell(const Strings& fields, std::vector<int> descriptors = {}) const {
    if (!sys::send_message(keeper_.channel, fields, std::move(descriptors)))
      ::shutdown(keeper_.channel.fd(), SHUT_WR);
  }

  const KeeperLink& keeper_;
  sys::Channel leader_;
  Usage usage_;
  bool has_ended_ = false;
};

Result<Outcome> order_and_supervise(const KeeperLink& connection, const Plan& plan,
                                    const Attachments& attachments) {
  const Instant start = Clock::now();
  Streams streams = TRY(Streams::prepare(plan, attachments.descriptors));
  sys::SignalQueue signals = TRY(Supervisor::take_over_signals());
  auto ends = TRY(sys::Channel::make_pair());
  TRY(sys::set_nonblocking(ends.first.fd()));
  TRY(Order::of(plan, streams.for_init(), ends.second.fd()).send(connection.channel));
  ends.second.close();
  streams.close_command_ends();
  SessionSandbox sandbox(connection, std::move(ends.first));
  return Supervisor({plan, sandbox, signals, streams, start, attachments.tools}).run();
}

}  // namespace

Outcome run_in_session(const KeeperLink& connection, const Plan& plan,
                       const Attachments& attachments) {
  auto outcome = order_and_supervise(connection, plan, attachments);
  return outcome ? std::move(*outcome) : Outcome::of_failure(std::move(outcome.error()));
}

}  // namespace sandtrap
