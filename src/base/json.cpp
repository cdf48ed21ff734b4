#include "base/json.hpp"

#include <nlohmann/json.hpp>

#include "base/overloaded.hpp"

namespace sandtrap {
namespace {

using Json = nlohmann::ordered_json;

Json convert(const Value& value) {
  return std::visit(Overloaded{
                        [](std::monostate) { return Json(); },
                        [](const Value::List& items) {
                          Json array = Json::array();
                          for (const Value& item : items) array.push_back(convert(item));
                          return array;
                        },
                        [](const Value::Table& members) {
                          Json object = Json::object();
                          for (const Member& each : members) object[each.key] = convert(each.value);
                          return object;
                        },
                        [](const auto& scalar) { return Json(scalar); },
                    },
                    value.data());
}

}  // namespace

std::string to_json(const Value& value) {
  return convert(value).dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace sandtrap
