#include "session/admission.hpp"

#include "base/text.hpp"
#include "sys/file.hpp"
#include "sys/socket.hpp"

namespace sandtrap {
namespace {

/// How many pid namespaces the process is in; zero if it cannot be seen.
std::size_t namespace_depth(const std::string& process) {
  const auto file = sys::open_at(AT_FDCWD, formatted("/proc/{}/status", process), O_RDONLY);
  const std::string status = file ? sys::read_up_to(file->get(), SIZE_MAX).value_or("") : "";
  const std::size_t line = status.find("\nNSpid:");
  if (line == std::string::npos) return 0;
  return words_of(std::string_view(status).substr(line, status.find('\n', line + 1) - line)).size();
}

}  // namespace

bool is_owner_outside_any_sandbox(int socket) {
  const std::size_t own_depth = namespace_depth("self");
  const auto peer = sys::peer_of(socket);
  return peer && peer->uid == ::geteuid() && own_depth > 0 &&
         namespace_depth(std::to_string(peer->pid)) == own_depth;
}

}  // namespace sandtrap
