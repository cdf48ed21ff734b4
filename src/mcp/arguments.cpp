#include "mcp/arguments.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace sandtrap::mcp {
namespace {

/// The kernel takes 128K, and a path gets a directory put before it.
constexpr std::size_t kLongestWord = 120U << 10U;
constexpr double kLargestExactInteger = 0x1p53;

Value::Table schema_of_kind(Parameter::Kind kind) {
  using enum Parameter::Kind;
  switch (kind) {
    case words: return {{"type", "array"}, {"items", schema_of_kind(word)}};
    case seconds: return {{"type", "number"}, {"exclusiveMinimum", 0}};
    case offset: return {{"type", "integer"}, {"minimum", 0}};
    case truth: return {{"type", "boolean"}};
    case text:
    case word: break;
  }
  return {{"type", "string"}};
}

std::optional<double> number_of(const Value& value) {
  if (const auto* whole = value.as<std::int64_t>()) return static_cast<double>(*whole);
  if (const auto* number = value.as<double>()) return *number;
  return std::nullopt;
}

// Each of these says what a value must be, or nothing if it is that.

std::string_view fault_of_word(const Value& value) {
  const auto* word = value.as<std::string>();
  if (word == nullptr || word->empty()) return "a string that is not empty";
  if (word->find('\0') != std::string::npos) return "without a NUL character";
  return word->size() > kLongestWord ? "at most 120K long; write_file takes more" : "";
}

std::string_view fault_of_words(const Value& value) {
  const auto* items = value.as<Value::List>();
  const auto is_word = [](const Value& item) { return fault_of_word(item).empty(); };
  return items != nullptr && std::ranges::all_of(*items, is_word) ? "" : "a list of paths";
}

std::string_view fault_of(Parameter::Kind kind, const Value& value) {
  using enum Parameter::Kind;
  const double number = number_of(value).value_or(-1);
  const bool is_count =
      number >= 0 && number <= kLargestExactInteger && number == std::floor(number);
  switch (kind) {
    case word: return fault_of_word(value);
    case words: return fault_of_words(value);
    case seconds: return number > 0 ? "" : "a number of seconds above zero";
    case offset: return is_count ? "" : "a whole number of bytes, from zero";
    case truth: return value.as<bool>() != nullptr ? "" : "true or false";
    case text: break;
  }
  return value.as<std::string>() != nullptr ? "" : "a string";
}

}  // namespace

Value schema_of(std::span<const Parameter> parameters) {
  Value::Table properties;
  Strings required;
  for (const auto& [name, kind, need, description] : parameters) {
    Value::Table schema = schema_of_kind(kind);
    schema.push_back({"description", description});
    properties.push_back({std::string(name), std::move(schema)});
    if (need == Parameter::Need::required) required.emplace_back(name);
  }
  return Value::Table{{"type", "object"},
                      {"properties", properties},
                      {"required", required},
                      {"additionalProperties", false}};
}

Result<> check_arguments(std::span<const Parameter> parameters, const Value& arguments) {
  Strings names;
  for (const Parameter& parameter : parameters) names.emplace_back(parameter.name);
  for (const Member& given : *arguments.as<Value::Table>()) {
    if (std::ranges::count(names, given.key) > 0) continue;
    return fail(ErrorCode::usage, formatted("unknown argument '{}'", given.key),
                "this tool takes " + join(names, ", "));
  }
  for (const auto& [name, kind, need, description] : parameters) {
    const Value* value = arguments.find(name);
    if (value == nullptr || value->as<std::monostate>() != nullptr) {
      if (need == Parameter::Need::optional) continue;
      return fail(ErrorCode::usage, formatted("the argument {} is missing", name));
    }
    if (const std::string_view fault = fault_of(kind, *value); !fault.empty())
      return fail(ErrorCode::invalid_value, formatted("{} must be {}", name, fault));
  }
  return {};
}

double number_in(const Value& arguments, std::string_view name) {
  const Value* value = arguments.find(name);
  return value == nullptr ? 0 : number_of(*value).value_or(0);
}

}  // namespace sandtrap::mcp
