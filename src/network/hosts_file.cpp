#include "network/hosts_file.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace sandtrap {

std::vector<IpAddress> addresses_in_hosts_file(std::string_view file, const HostName& name) {
  const auto is_name = [&](std::string_view word) { return HostName::parse(word) == name; };
  std::vector<IpAddress> addresses;
  for (const std::string_view line : split(file, '\n')) {
    const auto words = words_of(line.substr(0, line.find('#')));
    if (words.empty() || std::none_of(words.begin() + 1, words.end(), is_name)) continue;
    if (const auto address = parse_address(words.front())) addresses.push_back(*address);
  }
  return addresses;
}

}  // namespace sandtrap
