#include "survey/kernel_text.hpp"

#include "confine/limits.hpp"
#include "support.hpp"

namespace sandtrap {
namespace {

TEST_CASE("the floor of pid_max grows with the number of possible CPUs") {
  CHECK_FALSE(is_below_pid_max_floor(301, "0\n"));
  CHECK_FALSE(is_below_pid_max_floor(1024, "0-127\n"));
  CHECK(is_below_pid_max_floor(1023, "0-127\n"));
  CHECK(is_below_pid_max_floor(1023, "0-3,127\n"));
  CHECK(is_below_pid_max_floor(100'000, ""));
}

TEST_CASE("a kernel's release gives its first two numbers, or nothing") {
  CHECK(kernel_version_in("6.13.12-arch1-1") == std::pair(6, 13));
  CHECK(kernel_version_in("5.14.0-427.el9.x86_64") == std::pair(5, 14));
  for (const char* release : {"", "7", "6.x.0", "-6.14.0"}) CHECK_FALSE(kernel_version_in(release));
}

TEST_CASE("an id is mapped from the first of a range to its last") {
  const Examples<bool, std::uint32_t> ids{{0, true},    {1, false},    {999, false},   {1000, true},
                                          {1009, true}, {1010, false}, {100000, false}};
  for (const auto& [id, is_mapped] : ids)
    CHECK(maps_id("   0   500   1\n1000 100000 10\n", id) == is_mapped);
}

TEST_CASE("a cgroup's bandwidth is its quota over its period") {
  CHECK(cpus_in_bandwidth("50000 100000\n").value_or(Cpus{}).value == doctest::Approx(0.5));
  CHECK_FALSE(cpus_in_bandwidth("max 100000\n"));
}

TEST_CASE("a process's cgroup is the one of the unified hierarchy, if that is in sight") {
  const Examples<> memberships{{"1:cpu:/old\n0::/user.slice/a.scope\n", "user.slice/a.scope"},
                               {"0::/\n", ""},
                               {"0::/..x\n", "..x"},
                               {"0::/../x\n", "none"},
                               {"1:cpu:/\n", "none"}};
  for (const auto& [text, path] : memberships)
    CHECK(unified_cgroup_in(text).value_or("none") == path);
}

TEST_CASE("a process is at the root only if it is there in every hierarchy") {
  CHECK(is_at_root_of_every_hierarchy("2:cpu,cpuacct:/\n1:name=systemd:/\n0::/\n"));
  for (const char* text : {"1:cpu:/a\n0::/\n", "0::/a:/\n", ""})
    CHECK_FALSE(is_at_root_of_every_hierarchy(text));
}

}  // namespace
}  // namespace sandtrap
