#include "supervise/limits/cgroup_parent.hpp"

#include <linux/magic.h>
#include <sys/file.h>
#include <sys/vfs.h>

#include <thread>
#include <tuple>

#include "supervise/limits/systemd.hpp"
#include "survey/kernel_text.hpp"
#include "sys/file.hpp"
#include "sys/resolve.hpp"

namespace sandtrap {
namespace {

constexpr const char* kMountPoint = "/sys/fs/cgroup";
constexpr const char* kHandedDown = "cgroup.subtree_control";

using Controllers = std::vector<std::string_view>;

bool is_cgroup2(const HostPath& path) {
  struct statfs about {};
  return ::statfs(path.c_str(), &about) == 0 && about.f_type == CGROUP2_SUPER_MAGIC;
}

std::string read_control(const HostPath& cgroup, std::string_view file) {
  return std::string(trim(sys::read_if_regular(AT_FDCWD, (cgroup / file).str()).value_or("")));
}

Result<> write_control(const HostPath& cgroup, std::string_view file, std::string_view content) {
  return sys::write_to(AT_FDCWD, (cgroup / file).str(), content);
}

bool lists_all(const HostPath& cgroup, std::string_view file, const Controllers& wanted) {
  const std::string listed = read_control(cgroup, file);
  return std::ranges::all_of(wanted, [&](std::string_view name) {
    return std::ranges::count(words_of(listed), name) > 0;
  });
}

/// Moving a process takes the right to write the cgroup.procs of both ends' common ancestor.
bool is_ours(const HostPath& cgroup) {
  return ::access(cgroup.c_str(), W_OK) == 0 &&
         ::access((cgroup / "cgroup.procs").c_str(), W_OK) == 0;
}

/// systemd takes itself for the only writer of these, and may switch their controllers off. It
/// never hands controllers down from another unit's cgroup, so one that does so has been delegated.
bool is_managed_by_systemd(const HostPath& cgroup) {
  if (cgroup == HostPath(kMountPoint)) return sys::exists(HostPath("/run/systemd/system"));
  return cgroup.name().ends_with(".slice") || matches_wildcard("user@*.service", cgroup.name());
}

/// The innermost of `manager`'s slices that `own` is in, and the unit in it that `own` belongs to.
std::pair<HostPath, std::string> slice_and_unit_of(const HostPath& own, const HostPath& manager) {
  HostPath slice = manager;
  const std::string relative = manager.contains(own) ? own.relative_to(manager) : "";
  for (const std::string_view name : split(relative, '/')) {
    if (name.ends_with(".service") || name.ends_with(".scope")) return {slice, std::string(name)};
    if (!name.ends_with(".slice")) break;
    slice = slice / name;
  }
  return {slice, ""};
}

/// Any user may lock a cgroup, so the wait has an end.
Result<Fd> lock_cgroup(const HostPath& cgroup, int how) {
  Fd directory = TRY(sys::open_at(AT_FDCWD, cgroup.str(), O_RDONLY | O_DIRECTORY));
  const Instant give_up = Clock::now() + std::chrono::seconds(2);
  while (::flock(directory.get(), how | LOCK_NB) != 0) {
    if (Clock::now() > give_up) return fail_with_errno(errno, formatted("lock {}", cgroup));
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return directory;
}

std::optional<HostPath> own_cgroup() {
  const std::string memberships = sys::read_if_regular(AT_FDCWD, "/proc/self/cgroup").value_or("");
  const auto relative = unified_cgroup_in(memberships);
  if (!relative) return std::nullopt;
  const HostPath path = HostPath(kMountPoint) / *relative;
  return is_cgroup2(path) ? std::optional(path) : std::nullopt;
}

template <typename Amount>
void tighten(Limit<Amount>& limit, Amount amount) {
  limit = std::min(limit.value_or(amount), amount);
}

/// "max" is no number, and so no limit.
CgroupLimits limits_between(HostPath own, const HostPath& destination, CgroupLimits limits = {}) {
  for (; !own.contains(destination) && is_cgroup2(own); own = own.parent()) {
    for (const char* file : {"memory.max", "memory.high"}) {
      if (const auto size = parse_number<std::uint64_t>(read_control(own, file))) {
        tighten(limits.memory, Bytes{*size});
      }
    }
    if (const auto tasks = parse_number<std::uint32_t>(read_control(own, "pids.max"))) {
      tighten(limits.tasks, Count{*tasks});
    }
    if (const auto cpus = cpus_in_bandwidth(read_control(own, "cpu.max"))) {
      tighten(limits.cpus, *cpus);
    }
  }
  return limits;
}

/// A copy of a budget would double it. Only the bound on tasks is copied, which systemd puts on
/// every unit.
bool would_escape_a_budget(const HostPath& own, const HostPath& destination) {
  const CgroupLimits limits = limits_between(own, destination);
  bool escapes = limits.memory || limits.cpus;
  for (HostPath left = own; !left.contains(destination); left = left.parent()) {
    escapes = escapes || !read_control(left, "io.max").empty() ||
              !read_control(left, "cpuset.cpus").empty();
  }
  return escapes;
}

Failure no_cgroup(std::string_view reason, std::string hint) {
  return fail(ErrorCode::unsupported_host, formatted("there is no cgroup to be had: {}", reason),
              std::move(hint));
}

constexpr const char* kAskForDelegation =
    "run it under `systemd-run --user --scope -p Delegate=yes`, give the service Delegate=yes, or "
    "name a delegated cgroup in SANDTRAP_CGROUP";

}  // namespace

class CgroupParent::Search {
 public:
  Search(const Caller& caller, std::optional<HostPath> own, const CgroupLimits& limits,
         bool with_cpu)
      : caller_(caller), own_(std::move(own)), limits_(limits), with_cpu_(with_cpu) {
    if (with_cpu) wanted_.emplace_back("cpu");
  }

  Result<CgroupParent> named(std::string_view name) const {
    const HostPath as_given = caller_.directory / name;
    const Resolved place = TRY(sys::resolve(
        is_cgroup2(as_given) ? as_given : HostPath(formatted("{}/{}", kMountPoint, name))));
    if (!place.is_directory() || !is_cgroup2(place.path)) {
      return fail(ErrorCode::invalid_path, "it is no directory of a cgroup v2 hierarchy");
    }
    return take(place.path, kCgroupVariable);
  }

  /// In the order of how little each way disturbs.
  Result<CgroupParent> around(const HostPath& own) const {
    std::vector<HostPath> open;
    for (HostPath above = own; is_cgroup2(above) && !would_escape_a_budget(own, above);
         above = above.parent()) {
      if (is_ours(above)) open.push_back(above);
    }
    const auto is_ready = [&](const HostPath& cgroup) {
      return lists_all(cgroup, kHandedDown, wanted_);
    };
    for (const HostPath& cgroup : open) {
      if (!is_managed_by_systemd(cgroup) && is_ready(cgroup)) return take(cgroup, "delegated");
    }
    if (auto scope = from_systemd(own)) return scope;
    std::ranges::stable_partition(open, [&](const HostPath& cgroup) { return cgroup != own; });
    std::ranges::stable_partition(open, is_ready);
    for (const HostPath& cgroup : open) {
      if (auto taken = take(cgroup, "delegated")) return taken;
    }
    return explain_failure(own);
  }

 private:
  Result<CgroupParent> take(const HostPath& cgroup, std::string_view origin) const {
    if (!lists_all(cgroup, "cgroup.controllers", wanted_)) {
      return fail(ErrorCode::unsupported_host,
                  formatted("it lacks one of the controllers {}", join(wanted_, ", ")));
    }
    if (!is_ours(cgroup)) return fail_with_errno(EACCES, "write it", ErrorCode::invalid_path);
    CgroupParent parent(cgroup, origin, TRY(lock_cgroup(cgroup, LOCK_SH)));
    parent.controls_cpu_ = with_cpu_;
    parent.limits_ = own_ ? limits_between(*own_, cgroup, limits_) : limits_;
    if (lists_all(cgroup, kHandedDown, wanted_)) return parent;

    if (read_control(cgroup, "cgroup.procs") == std::to_string(::getpid())) {
      TRY(parent.step_aside());
    }
    auto enabled = write_control(cgroup, kHandedDown, "+" + join(wanted_, " +"));
    if (!enabled && enabled.error().errno_value == EBUSY) {
      return fail(ErrorCode::unsupported_host,
                  "it holds processes, and so cannot hand controllers down");
    }
    TRY(std::move(enabled));
    return parent;
  }

  Result<CgroupParent> from_systemd(const HostPath& own) const {
    const HostPath manager =
        HostPath(kMountPoint) /
        (caller_.uid == 0 ? "."
                          : formatted("user.slice/user-{0}.slice/user@{0}.service", caller_.uid));
    const auto [slice, unit] = slice_and_unit_of(own, manager);
    if (!lists_all(manager, "cgroup.controllers", wanted_) || would_escape_a_budget(own, slice)) {
      return fail_with_errno(ENOENT, "ask systemd");
    }
    TRY(enter_delegated_scope(caller_.uid, {slice == manager ? "" : slice.name(), unit}));
    const auto scope = own_cgroup();
    if (!scope || !scope->name().starts_with(kCgroupPrefix)) {
      return fail_with_errno(ESRCH, "find the new scope");
    }
    return take(*scope, "systemd");
  }

  [[nodiscard]] Failure explain_failure(const HostPath& own) const {
    if (!lists_all(HostPath(kMountPoint), "cgroup.controllers", wanted_)) {
      return no_cgroup("the hierarchy lacks the memory or the pids controller",
                       "enable them on the kernel's command line, or in the container's runtime");
    }
    if (!lists_all(own, "cgroup.controllers", wanted_)) {
      return no_cgroup(formatted("{} was not given the memory and pids controllers", own),
                       kAskForDelegation);
    }
    if (!is_ours(own))
      return no_cgroup(formatted("{} is not delegated to you", own), kAskForDelegation);
    return no_cgroup(
        formatted("{} holds other processes, so it cannot hand controllers down, and sandtrap "
                  "neither moves them nor leaves its limits",
                  own),
        formatted("move them into a child, as in: mkdir {0}/main; xargs -n1 <{0}/cgroup.procs "
                  ">{0}/main/cgroup.procs",
                  shell_quoted(own.str())));
  }

  const Caller& caller_;
  std::optional<HostPath> own_;
  const CgroupLimits& limits_;
  Controllers wanted_{"memory", "pids"};
  bool with_cpu_;
};

Result<CgroupParent> CgroupParent::find(const Caller& caller, const CgroupLimits& limits) {
  const auto name = caller.environment.get(kCgroupVariable);
  if (!name && !is_cgroup2(HostPath(kMountPoint))) {
    return no_cgroup(formatted("{} is not cgroup v2, and sandtrap leaves v1 alone", kMountPoint),
                     "boot with systemd.unified_cgroup_hierarchy=1");
  }
  const auto own = own_cgroup();
  if (!name && !own) {
    return no_cgroup(formatted("sandtrap's own is not beneath {}", kMountPoint), kAskForDelegation);
  }
  const auto search = [&](bool with_cpu) {
    const Search ways(caller, own, limits, with_cpu);
    return name ? ways.named(*name) : ways.around(*own);
  };
  if (limits.cpus || limits.cpu_weight) {
    if (auto found = search(true)) return found;
  }
  auto found = search(false);
  if (found || !name) return found;
  found.error().hint = "name a delegated cgroup that holds no process, or unset the variable";
  return within(formatted("{}={}", kCgroupVariable, *name), found.error());
}

Result<> CgroupParent::step_aside() {
  const HostPath leaf = path_ / formatted("{}supervisor", kCgroupPrefix);
  if (::mkdir(leaf.c_str(), 0755) != 0 && errno != EEXIST) {
    return fail_with_errno(errno, "create " + leaf.str());
  }
  leaf_ = std::make_unique<HostPath>(leaf);
  return write_control(leaf, "cgroup.procs", "0");
}

CgroupParent::~CgroupParent() {
  if (!leaf_) return;
  // Another run may have put its sandbox here, or be about to. Its limits must stay.
  unlock();
  const auto alone = lock_cgroup(path_, LOCK_EX);
  if (!alone) return;
  const Strings names = sys::list_directory(AT_FDCWD, path_.str()).value_or(Strings());
  if (std::ranges::count_if(names, [](auto& name) { return name.starts_with(kCgroupPrefix); }) >
      1) {
    return;
  }
  std::ignore = write_control(path_, kHandedDown, "-memory -pids -cpu");
  std::ignore = write_control(path_, "cgroup.procs", "0");
  ::rmdir(leaf_->c_str());
}

}  // namespace sandtrap
