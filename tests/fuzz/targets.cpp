// The linker makes one of these each fuzzer's LLVMFuzzerTestOneInput.
#include <cstdlib>

#include "invariants.hpp"

namespace {

int insist(bool holds) {
  if (!holds) std::abort();
  return 0;
}

}  // namespace

extern "C" int fuzz_dns(const char* data, std::size_t size) {
  return insist(sandtrap::dns_invariants_hold({data, size}));
}

extern "C" int fuzz_tls(const char* data, std::size_t size) {
  return insist(sandtrap::tls_invariants_hold({data, size}));
}

extern "C" int fuzz_http(const char* data, std::size_t size) {
  return insist(sandtrap::http_invariants_hold({data, size}));
}

extern "C" int fuzz_mcp(const char* data, std::size_t size) {
  return insist(sandtrap::mcp_invariants_hold({data, size}));
}
