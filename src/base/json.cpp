#include "base/json.hpp"

#include <nlohmann/json.hpp>

#include "base/encoding.hpp"
#include "base/overloaded.hpp"

namespace sandtrap {
namespace {

using Json = nlohmann::ordered_json;

using Spelling = std::string (*)(std::string_view);

std::string as_it_is(std::string_view text) { return std::string(text); }

Json convert(const Value& value, Spelling spell) {
  return std::visit(Overloaded{
                        [](std::monostate) { return Json(); },
                        [&](const std::string& text) { return Json(spell(text)); },
                        [&](const Value::List& items) {
                          Json array = Json::array();
                          for (const Value& item : items) array.push_back(convert(item, spell));
                          return array;
                        },
                        [&](const Value::Table& members) {
                          Json object = Json::object();
                          for (const Member& each : members)
                            object[spell(each.key)] = convert(each.value, spell);
                          return object;
                        },
                        [](const auto& scalar) { return Json(scalar); },
                    },
                    value.data());
}

Value convert_back(const Json& json) {
  if (json.is_string()) return percent_decoded(json.get_ref<const std::string&>());
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<std::int64_t>();
  if (json.is_number()) return json.get<double>();
  if (json.is_array()) {
    Value::List items;
    for (const Json& item : json) items.push_back(convert_back(item));
    return items;
  }
  if (!json.is_object()) return {};
  Value::Table members;
  for (const auto& member : json.items())
    members.push_back({percent_decoded(member.key()), convert_back(member.value())});
  return members;
}

std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace

std::string to_json(const Value& value) { return dump(convert(value, as_it_is)); }

std::string to_exact_json(const Value& value) { return dump(convert(value, percent_encoded)); }

std::optional<Value> parse_exact_json(std::string_view text) {
  // The text may come from a snapshot, and must not take all the stack, memory or time.
  constexpr int kDeepest = 32;
  constexpr std::size_t kMostItems = 200'000;
  constexpr std::size_t kMostKeys = 20'000;
  std::size_t items = 0;
  std::size_t keys = 0;
  bool is_modest = true;
  const auto admit = [&](int depth, Json::parse_event_t event, Json& /*parsed*/) {
    keys += event == Json::parse_event_t::key ? 1 : 0;
    is_modest = is_modest && depth <= kDeepest && ++items <= kMostItems && keys <= kMostKeys;
    return is_modest;
  };
  const Json json = Json::parse(text, admit, false);
  if (!is_modest || json.is_discarded()) return std::nullopt;
  return convert_back(json);
}

}  // namespace sandtrap
