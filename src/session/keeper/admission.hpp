#pragma once

#include "survey/kernel_text.hpp"
#include "sys/file.hpp"
#include "sys/socket.hpp"

namespace sandtrap {

/// How many pid namespaces the process is in; zero if it cannot be seen.
inline std::size_t pid_namespace_depth(const std::string& process) {
  const auto file = sys::open_at(AT_FDCWD, formatted("/proc/{}/status", process), O_RDONLY);
  return file ? pids_by_namespace(sys::read_up_to(file->get(), SIZE_MAX).value_or("")).size() : 0;
}

/// Whether the keeper may serve the peer of `socket`. No sandbox is shown the keeper's socket, but
/// this check does not rely on that.
inline bool is_owner_outside_any_sandbox(int socket) {
  const std::size_t own_depth = pid_namespace_depth("self");
  const auto peer = sys::peer_of(socket);
  return peer && peer->uid == ::geteuid() && own_depth > 0 &&
         pid_namespace_depth(std::to_string(peer->pid)) == own_depth;
}

}  // namespace sandtrap
