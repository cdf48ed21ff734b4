#include "network/name_table.hpp"

#include "plan/broker_plan.hpp"

namespace sandtrap {
namespace {

constexpr std::uint32_t kFirst = kNameServer.address.word() + 1;
constexpr std::uint32_t kLast = 0x7f7ffffe;

std::uint32_t nth_number(std::uint64_t serial) {
  return kFirst + static_cast<std::uint32_t>(serial % (kLast - kFirst + 1));
}

}  // namespace

IpAddress NameTable::address_for(const HostName& name) {
  if (const auto known = numbers_.find(name); known != numbers_.end()) {
    return IpAddress::v4(known->second);
  }
  if (given_ >= kMostNames) {
    numbers_.erase(names_.extract(nth_number(given_ - kMostNames)).mapped());
  }
  const std::uint32_t number = nth_number(given_++);
  numbers_.emplace(name, number);
  names_.emplace(number, name);
  return IpAddress::v4(number);
}

std::optional<HostName> NameTable::name_at(const IpAddress& address) const {
  const auto known = names_.find(address.word());
  if (known == names_.end() || !address.is_v4()) return std::nullopt;
  return known->second;
}

}  // namespace sandtrap
