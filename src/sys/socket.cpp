#include "sys/socket.hpp"

#include <sys/un.h>

namespace sandtrap::sys {
namespace {

template <typename Call>
Result<Fd> open_socket(int directory, const std::string& name, int type, Call call) {
  const std::string path =
      directory == AT_FDCWD ? name : formatted("{}/{}", path_through_proc(directory), name);
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.size() >= sizeof address.sun_path) return fail_with_errno(ENAMETOOLONG, "use " + name);
  path.copy(address.sun_path, path.size());
  Fd socket = TRY(checked_fd(::socket(AF_UNIX, type | SOCK_CLOEXEC, 0), "create a socket"));
  TRY(checked(call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
              "use the socket {}", name));
  return socket;
}

}  // namespace

Result<Fd> connect_to(int directory, const std::string& name, int type) {
  return open_socket(directory, name, type, ::connect);
}

Result<Fd> listen_at(int directory, const std::string& name, int type) {
  ::unlinkat(directory, name.c_str(), 0);
  Fd socket = TRY(open_socket(directory, name, type, ::bind));
  TRY(checked(::listen(socket.get(), SOMAXCONN), "listen at {}", name));
  return socket;
}

Result<ucred> peer_of(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  TRY(checked(::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size), "identify a peer"));
  return peer;
}

}  // namespace sandtrap::sys
