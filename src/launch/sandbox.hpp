#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "launch/enclosure.hpp"
#include "sys/process.hpp"

namespace sandtrap {

/// The outside of a sandbox: its init, the channel to it, and the watch on its limits. Nothing of
/// it outlives this object.
class Sandbox final : public Enclosure {
 public:
  using InitBody = std::function<int(const sys::Channel& supervisor)>;

  /// Clones init, which runs `body`. `cgroup` may be null.
  static Result<std::unique_ptr<Sandbox>> start(const Plan& plan, const Cgroup* cgroup,
                                                const InitBody& body);

  Sandbox(const Plan& plan, const Cgroup* cgroup, sys::Child init, sys::Channel channel)
      : plan_(plan), cgroup_(cgroup), init_(std::move(init)), channel_(std::move(channel)) {}

  [[nodiscard]] const sys::Channel& channel() const override { return channel_; }
  Result<> take(ReceivedReport received) override;
  void watch(sys::Poller& poller, const EndRun& end_run) override;
  [[nodiscard]] bool has_ended() const override { return has_ended_; }
  void signal_all(int signal) override;
  void kill() override { init_.kill(); }
  Result<Summary> collect() override;

  [[nodiscard]] pid_t init_pid() const { return init_.pid(); }

  /// Null until the sandbox is ready.
  ResourceWatch* resources() { return resources_ ? &*resources_ : nullptr; }

 private:
  Result<> start_measuring(std::vector<Fd> gauges);

  const Plan& plan_;
  const Cgroup* cgroup_;
  sys::Child init_;
  sys::Channel channel_;
  std::optional<ResourceWatch> resources_;
  bool has_ended_ = false;
};

}  // namespace sandtrap
