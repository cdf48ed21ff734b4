#include "harness.hpp"

#include <stdexcept>

namespace sandtrap::fuzz {

void give_up(std::string_view reason, std::source_location where) {
  throw std::logic_error(formatted("{}:{}: {}", where.file_name(), where.line(), reason));
}

Environment environment_of(const Strings& assignments) {
  std::vector<const char*> block;
  for (const std::string& assignment : assignments) block.push_back(assignment.c_str());
  block.push_back(nullptr);
  return Environment(block.data());
}

}  // namespace sandtrap::fuzz
