#include "survey/diagnosis.hpp"

#include <doctest/doctest.h>

#include "supervise/denials.hpp"
#include "supervise/limits/process_table.hpp"
#include "support.hpp"
#include "sys/mount.hpp"

namespace sandtrap {
namespace {

Error failure_of(std::string_view subject, int errno_value, std::string_view action = "act") {
  Error error = fail_with_errno(errno_value, action).value();
  error.subject = subject;
  return error;
}

void check_diagnosis(const Error& error, const KernelFacts& facts, std::string_view cause,
                     std::string_view remedy) {
  const Error diagnosed = diagnose(error, facts);
  INFO(diagnosed.message, " / ", diagnosed.hint);
  CHECK(diagnosed.code == ErrorCode::unsupported_host);
  CHECK(diagnosed.message.find(cause) != std::string::npos);
  CHECK(diagnosed.message.find(error.message) != std::string::npos);
  CHECK(diagnosed.hint.find(remedy) != std::string::npos);
}

TEST_CASE("Ubuntu's restriction gets a profile for this very binary") {
  KernelFacts facts;
  facts.apparmor_restricts_namespaces = true;
  facts.security_label = "unconfined";
  facts.own_binary = "/home/my name/bin/sandtrap";
  for (const int errno_value : {EPERM, EACCES}) {
    check_diagnosis(failure_of(facility::kPrivilege, errno_value), facts, "AppArmor",
                    R"(profile home.my_name.bin.sandtrap "/home/my name/bin/sandtrap" flags=)");
  }
}

TEST_CASE("a container's refusals are told apart, even on an Ubuntu host") {
  KernelFacts docker;
  docker.apparmor_restricts_namespaces = true;
  docker.under_seccomp = true;
  docker.proc_is_masked = true;
  docker.security_label = "docker-default (enforce)";
  check_diagnosis(failure_of(facility::kNamespaces, EPERM), docker, "seccomp", "seccomp=");
  check_diagnosis(failure_of(sys::kPivotRoot, EPERM), docker, "seccomp", "seccomp=");
  check_diagnosis(failure_of(facility::kPrivilege, EPERM, "bind /pivot_root"), docker, "AppArmor",
                  "apparmor=");
  check_diagnosis(failure_of(facility::kPrivilege, EACCES), docker, "docker-default", "apparmor=");
  check_diagnosis(failure_of(facility::kProc, EPERM), docker, "masks", "--no-proc");

  KernelFacts podman;
  podman.selinux_enforcing = true;
  podman.security_label = "system_u:system_r:container_t:s0";
  check_diagnosis(failure_of(facility::kProc, EACCES), podman, "SELinux", "label=disable");
}

TEST_CASE("WSL1 is told from WSL2") {
  KernelFacts facts;
  facts.release = "4.4.0-19041-Microsoft";
  check_diagnosis(failure_of(facility::kNamespaces, EINVAL), facts, "WSL1", "WSL2");
  facts.release = "5.15.153.1-microsoft-standard-WSL2";
  CHECK(diagnose(failure_of(facility::kNamespaces, EINVAL), facts).hint.empty());
}

TEST_CASE("a sysctl of zero is named") {
  KernelFacts facts;
  facts.exhausted_sysctls = {"kernel.unprivileged_userns_clone", "user.max_net_namespaces"};
  check_diagnosis(failure_of(facility::kNamespaces, EPERM), facts, "is 0", "userns_clone=1");
  check_diagnosis(failure_of(facility::kPrivilege, ENOSPC), facts, "is 0", "max_net_namespaces=");
}

TEST_CASE("a missing system call is named") {
  check_diagnosis(failure_of("", ENOSYS, "call openat2"), {}, "lacks a system call", "5.14");
}

TEST_CASE("an ordinary failure is not blamed on the machine") {
  KernelFacts facts;
  facts.apparmor_restricts_namespaces = true;
  CHECK(diagnose(failure_of("", EACCES, "open /data"), facts).code == ErrorCode::setup_failed);
}

TEST_CASE("a process cannot forge its statistics with its name") {
  const auto process =
      parse_process_stat("7 (x) S 9 9) S 3 7 7 0 -1 64 10 0 5 0 100 200 0 0 20 0 4 0 500 0 0");
  REQUIRE(process);
  CHECK(process.value_or(ProcessSample{}).parent == 3);
  CHECK(process.value_or(ProcessSample{}).threads == 4);
  CHECK(process.value_or(ProcessSample{}).own_cpu == std::chrono::seconds(3));
  CHECK_FALSE(parse_process_stat("7 (x) S 3"));
}

TEST_CASE("CPU time is counted once, whether or not a child is waited for") {
  using namespace std::chrono_literals;
  const ProcessSample child{.pid = 3, .parent = 2, .own_cpu = 5s};
  for (const Duration reaped : {0s, 5s}) {
    CpuMeter meter;
    CHECK(meter.measure(std::array{ProcessSample{.pid = 2, .own_cpu = 1s}, child}) == 6s);
    CHECK(meter.measure(std::array{ProcessSample{.pid = 2, .own_cpu = 1s, .reaped_cpu = reaped}}) ==
          6s);
  }
}

TEST_CASE("denials are bounded for each kind") {
  Denials denials;
  for (int i = 0; i < 1000; ++i) denials.add({Denial::Kind::syscall, std::to_string(i / 2), ""});
  denials.add({Denial::Kind::network, "mock.test", ""});
  CHECK(denials.list().size() == Denials::kMost + 1);
  CHECK(denials.list()[1].target == "1");
}

}  // namespace
}  // namespace sandtrap
