#include "harness.hpp"

#include <sys/socket.h>

#include <stdexcept>

namespace sandtrap::fuzz {

void give_up(std::string_view reason, std::source_location where) {
  throw std::logic_error(formatted("{}:{}: {}", where.file_name(), where.line(), reason));
}

std::pair<Fd, Fd> stream_pair() {
  std::array<int, 2> ends{};
  insist(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
  return {Fd(ends[0]), Fd(ends[1])};
}

Environment environment_of(const Strings& assignments) {
  std::vector<const char*> block;
  for (const std::string& assignment : assignments) block.push_back(assignment.c_str());
  block.push_back(nullptr);
  return Environment(block.data());
}

}  // namespace sandtrap::fuzz
