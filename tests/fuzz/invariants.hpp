// What must hold of the parsers for any bytes at all. libFuzzer searches for an exception,
// and the unit tests try seeded mutations.
#pragma once

#include <string_view>

namespace sandtrap {

bool dns_invariants_hold(std::string_view bytes);
bool tls_invariants_hold(std::string_view bytes);
bool http_invariants_hold(std::string_view bytes);
bool mcp_invariants_hold(std::string_view bytes);

}  // namespace sandtrap
