// Pathname sockets. They are named beneath a directory's descriptor, because an address holds only
// 107 bytes.
#pragma once

#include <sys/socket.h>

#include <string>

#include "sys/fd.hpp"

namespace sandtrap::sys {

Result<Fd> connect_to(int directory, const std::string& name, int type);

/// Replaces a socket of that name.
Result<Fd> listen_at(int directory, const std::string& name, int type);

Result<ucred> peer_of(int socket);

}  // namespace sandtrap::sys
