#include "session/store/owner.hpp"

#include <sys/syscall.h>

#include "supervise/limits/process_table.hpp"
#include "sys/file.hpp"
#include "sys/poller.hpp"

namespace sandtrap {
namespace {

std::string line_in(const std::string& path) {
  return std::string(trim(sys::read_if_regular(AT_FDCWD, path).value_or("")));
}

/// An owner with this process's machine and namespaces, and no pid yet. What cannot be learnt is
/// empty.
SessionOwner own_machine_and_namespaces() {
  SessionOwner here;
  here.machine = formatted("{} {}", line_in("/proc/sys/kernel/hostname"),
                           line_in("/etc/machine-id").substr(0, 12));
  here.boot_id = line_in("/proc/sys/kernel/random/boot_id");
  const auto link = [](const char* path) { return sys::read_link(AT_FDCWD, path).value_or(""); };
  // Otherwise /proc is that of another pid namespace.
  if (link("/proc/self") == std::to_string(::getpid()))
    here.namespaces = link("/proc/self/ns/pid") + link("/proc/self/ns/time");
  return here;
}

/// A process that nobody has reaped yet has ended too.
bool process_has_ended(pid_t pid) {
  const Fd process(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
  return process ? sys::is_readable(process.get()) : errno == ESRCH;
}

std::optional<std::int64_t> start_ticks_of(pid_t pid) {
  const auto process = parse_process_stat(line_in(formatted("/proc/{}/stat", pid)));
  if (!process) return std::nullopt;
  return process->started / clock_tick();
}

}  // namespace

Result<SessionOwner> SessionOwner::of(pid_t pid) {
  const auto started = start_ticks_of(pid);
  if (!started || process_has_ended(pid)) {
    return fail(ErrorCode::invalid_value,
                formatted("no process {} is running that could own the session", pid),
                "give the pid of the program that will use it, as this /proc shows it");
  }
  SessionOwner owner = own_machine_and_namespaces();
  owner.pid = pid;
  owner.started = *started;
  return owner;
}

bool SessionOwner::has_gone() const {
  const SessionOwner here = own_machine_and_namespaces();
  if (boot_id.empty() || here.boot_id.empty()) return false;
  // Several machines may share one home directory.
  if (boot_id != here.boot_id) return machine == here.machine;
  if (namespaces.empty() || namespaces != here.namespaces) return false;
  return process_has_ended(pid) || start_ticks_of(pid).value_or(started) != started;
}

Value SessionOwner::document() const {
  return Value::Table{{"pid", pid},
                      {"started", started},
                      {"machine", machine},
                      {"boot_id", boot_id},
                      {"namespaces", namespaces}};
}

std::optional<SessionOwner> SessionOwner::parse(const Value& document) {
  const auto pid = document.get<std::int64_t>("pid");
  if (pid <= 0 || !std::in_range<pid_t>(pid)) return std::nullopt;
  return SessionOwner{static_cast<pid_t>(pid), document.get<std::int64_t>("started"),
                      document.get<std::string>("machine"), document.get<std::string>("boot_id"),
                      document.get<std::string>("namespaces")};
}

}  // namespace sandtrap
