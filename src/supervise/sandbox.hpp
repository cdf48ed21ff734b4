#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "network/broker.hpp"
#include "supervise/supervised_sandbox.hpp"
#include "sys/process.hpp"

namespace sandtrap {

/// The outside of a sandbox: its init, the channel to it, its network broker and the watch on its
/// limits. Nothing of it outlives this object.
class Sandbox final : public SupervisedSandbox {
 public:
  /// `broker` is null if the plan has none.
  using InitBody = std::function<int(const sys::Channel& supervisor, sys::Channel* broker)>;

  /// Clones init, which runs `body`. `cgroup` may be null.
  static Result<std::unique_ptr<Sandbox>> start(const Plan& plan, const Cgroup* cgroup,
                                                const InitBody& body);

  Sandbox(const Plan& plan, const Cgroup* cgroup, sys::Child init, sys::Channel channel,
          std::optional<Broker> broker)
      : plan_(plan),
        cgroup_(cgroup),
        init_(std::move(init)),
        channel_(std::move(channel)),
        broker_(std::move(broker)) {}

  [[nodiscard]] const sys::Channel& channel() const override { return channel_; }
  Result<> take(ReceivedReport received) override;
  void watch(sys::Poller& poller, const EndRun& end_run) override;
  [[nodiscard]] bool has_ended() const override { return has_ended_; }
  void signal_all(int signal) override;
  void kill() override { init_.kill(); }
  Result<Summary> collect(const Outcome& so_far) override;
  void keep_reading(const std::vector<Fd>& /*outputs*/) override {}

  [[nodiscard]] bool is_ready() const { return resources_ != nullptr; }

  /// Only once it is ready.
  ResourceWatch& resources() { return *resources_; }

  /// What the broker has refused since the last call, with everything that a client has seen.
  std::vector<Denial> take_denials();

 private:
  Result<> start_measuring(std::vector<Fd> gauges);
  Broker::Handlers broker_handlers();

  const Plan& plan_;
  const Cgroup* cgroup_;
  sys::Child init_;
  sys::Channel channel_;
  std::optional<Broker> broker_;
  std::optional<Error> broker_failure_;
  Denials denials_;
  std::unique_ptr<ResourceWatch> resources_;
  bool has_ended_ = false;
  bool cut_short_ = false;
};

}  // namespace sandtrap
