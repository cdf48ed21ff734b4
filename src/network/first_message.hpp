// What the first bytes from a client say about the host that it wants.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/text.hpp"

namespace sandtrap {

struct FirstMessage {
  enum class Kind : std::uint8_t {
    unfinished,  ///< Too short to tell, and too short for a TLS or HTTP server to act on.
    understood,
    foreign,    ///< Another protocol.
    malformed,  ///< This protocol, in a form that a server might read differently.
  };

  Kind kind;
  Strings hosts = {};  ///< Every host that it names, as spelt but without a port.

  bool operator==(const FirstMessage&) const = default;
};

/// The server names of a ClientHello, however it is cut into records.
FirstMessage read_client_hello(std::string_view bytes);

/// The hosts in the target and the Host fields of an HTTP/1 request.
FirstMessage read_request_head(std::string_view bytes);

}  // namespace sandtrap
