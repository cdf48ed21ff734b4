#include "policy/fields.hpp"
#include "policy/values.hpp"

namespace sandtrap::fields {
namespace {

Value written(Port port) { return port; }
Value written(const auto& rule) { return to_text(rule); }

/// Whether `later` takes the place of `earlier`, instead of adding to it.
bool replaces(const auto& later, const auto& earlier) { return later == earlier; }
bool replaces(const PublishedPort& later, const PublishedPort& earlier) {
  return later.on_host == earlier.on_host;
}
bool replaces(const HostMapping& later, const HostMapping& earlier) {
  return later.name == earlier.name && later.address.is_v4() == earlier.address.is_v4();
}

template <auto kMember, auto kParse>
constexpr Field rules_field() {
  return {Field::Shape::list,
          [](Policy& policy, const Value& value, const Origin&) -> Result<> {
            auto rule = TRY(kParse(TRY(read_amount(value))));
            auto& rules = policy.network_rules.*kMember;
            std::erase_if(rules, [&](const auto& earlier) { return replaces(rule, earlier); });
            rules.push_back(std::move(rule));
            return {};
          },
          [](const Policy& policy) {
            Value::List items;
            for (const auto& rule : policy.network_rules.*kMember) items.push_back(written(rule));
            return Value(std::move(items));
          },
          [](Policy& policy) { (policy.network_rules.*kMember).clear(); }};
}

Result<> read_network_mode(Policy& policy, const Value& value, const Origin& origin) {
  policy.network = TRY(read_choice<NetworkMode>(value));
  // Whoever types --net none after a profile means no network. In a profile it is only the mode
  // that the rules beside it make exceptions to.
  if (policy.network == NetworkMode::none && !origin.is_profile) policy.network_rules = {};
  return {};
}

}  // namespace

constexpr Field kNetwork{Field::Shape::scalar, read_network_mode,
                         [](const Policy& policy) { return Value(name_of(policy.network)); },
                         nullptr, choices_of<NetworkMode>};
constexpr Field kAllowHosts = rules_field<&NetworkRules::allow, parse_host_rule>();
constexpr Field kAddHosts = rules_field<&NetworkRules::hosts, parse_host_mapping>();
constexpr Field kPublish = rules_field<&NetworkRules::publish, parse_published_port>();
constexpr Field kHostPorts = rules_field<&NetworkRules::host_ports, parse_host_port>();

}  // namespace sandtrap::fields
