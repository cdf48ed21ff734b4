#include "base/json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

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
                          // Appending spares the search for each key.
                          Json::object_t object;
                          object.reserve(members.size());
                          for (const Member& each : members)
                            object.emplace_back(spell(each.key), convert(each.value, spell));
                          return Json(std::move(object));
                        },
                        [](const auto& scalar) { return Json(scalar); },
                    },
                    value.data());
}

/// Builds a Value from the parser's events. The text may be hostile, so the depth and the number of
/// items are bounded, and a key that comes twice, which two readers could take differently, is an
/// error.
class Builder final : public nlohmann::json_sax<Json> {
 public:
  explicit Builder(Spelling spell) : spell_(spell) {}

  bool null() override { return add({}); }
  bool boolean(bool truth) override { return add(truth); }
  bool number_integer(std::int64_t number) override { return add(number); }
  bool number_unsigned(std::uint64_t number) override {
    return add(number > INT64_MAX ? Value(static_cast<double>(number)) : Value(number));
  }
  bool number_float(double number, const std::string& /*text*/) override { return add(number); }
  bool string(std::string& text) override { return add(spell_(text)); }
  bool binary(Json::binary_t& /*bytes*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Value::Table()); }
  bool start_array(std::size_t /*size*/) override { return open(Value::List()); }
  bool end_array() override { return close(); }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

  bool key(std::string& name) override {
    open_.back().as<Value::Table>()->push_back({spell_(name), {}});
    return true;
  }

  bool end_object() override {
    std::set<std::string_view> keys;
    const auto is_new = [&](const Member& member) { return keys.insert(member.key).second; };
    return std::ranges::all_of(*open_.back().as<Value::Table>(), is_new) && close();
  }

  Value take() { return std::move(whole_); }

 private:
  bool open(Value container) {
    open_.push_back(std::move(container));
    return open_.size() <= kDeepestJson;
  }

  bool close() {
    Value container = std::move(open_.back());
    open_.pop_back();
    return add(std::move(container));
  }

  bool add(Value value) {
    if (open_.empty()) {
      whole_ = std::move(value);
    } else if (auto* items = open_.back().as<Value::List>()) {
      items->push_back(std::move(value));
    } else {
      open_.back().as<Value::Table>()->back().value = std::move(value);
    }
    return ++items_ <= kMostJsonItems;
  }

  Spelling spell_;
  std::vector<Value> open_;
  Value whole_;
  std::size_t items_ = 0;
};

std::optional<Value> parse(std::string_view text, Spelling spell) {
  // The parser would take it for the end of the text.
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  Builder builder(spell);
  return Json::sax_parse(text, &builder) ? std::optional(builder.take()) : std::nullopt;
}

std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace

std::string to_json(const Value& value) { return dump(convert(value, as_it_is)); }

std::string to_exact_json(const Value& value) { return dump(convert(value, percent_encoded)); }

std::optional<Value> parse_json(std::string_view text) { return parse(text, as_it_is); }

bool is_json(std::string_view text) {
  return text.find('\0') == std::string_view::npos && Json::accept(text);
}

std::optional<Value> parse_exact_json(std::string_view text) {
  return parse(text, percent_decoded);
}

}  // namespace sandtrap
