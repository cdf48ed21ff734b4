#include "base/toml.hpp"

// Distributions ship no static toml++. Without exceptions it reports errors as values.
#undef TOML_HEADER_ONLY
#undef TOML_SHARED_LIB
#define TOML_HEADER_ONLY 1
#define TOML_EXCEPTIONS 0
// toml++ asserts, or with NDEBUG assumes, things that malformed input makes false just before it
// reports that input as an error.
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>

#include <algorithm>
#include <optional>
#include <sstream>

#include "base/overloaded.hpp"

namespace sandtrap {
namespace {

/// The length of the string that starts `text`, quotes included.
std::size_t string_length(std::string_view text) {
  const char quote = text[0];
  const bool multiline = text.starts_with(std::string(3, quote));
  const std::string_view delimiter = text.substr(0, multiline ? 3 : 1);
  for (std::size_t at = delimiter.size(); at < text.size(); ++at) {
    if (text[at] == '\\' && quote == '"') {
      ++at;
    } else if (text.substr(at).starts_with(delimiter)) {
      return multiline ? text.find_first_not_of(quote, at) : at + 1;
    }
  }
  return text.size();
}

/// toml++ recurses once for each part of a dotted key, without a bound, so depth is judged before
/// it sees the text.
std::optional<std::size_t> offset_of_deep_nesting(std::string_view text) {
  int brackets = 0;
  int dots = 0;
  for (std::size_t at = 0; at < text.size();) {
    std::size_t length = 1;
    switch (text[at]) {
      case '"':
      case '\'': length = string_length(text.substr(at)); break;
      case '#': length = text.substr(at).find('\n'); break;
      case '[':
      case '{': ++brackets; break;
      case ']':
      case '}': brackets = std::max(0, brackets - 1); break;
      case '.': ++dots; break;
      case '\n':
      case ',':
      case '=': dots = 0; break;
      default: break;
    }
    if (brackets + dots > kDeepestNesting) return at;
    at += std::min(length, text.size() - at);
  }
  return std::nullopt;
}

Value from_node(const toml::node& node);

Value without_line(const toml::node& node) {
  if (const auto* table = node.as_table()) {
    Value::Table members;
    for (const auto& [key, child] : *table) {
      members.push_back({std::string(key.str()), from_node(child)});
    }
    std::ranges::stable_sort(members, {}, [](const Member& member) { return member.value.line(); });
    return members;
  }
  if (const auto* array = node.as_array()) {
    Value::List items;
    for (const toml::node& child : *array) items.push_back(from_node(child));
    return items;
  }
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return number->get();
  if (const auto* number = node.as_floating_point()) return number->get();
  if (const auto* truth = node.as_boolean()) return truth->get();
  return {};
}

Value from_node(const toml::node& node) {
  Value value = without_line(node);
  value.set_line(node.source().begin.line);
  return value;
}

toml::table to_table(const Value::Table& members);

/// Hands `store` the toml++ form of `value`, if it has one.
template <typename Store>
void with_node(const Value& value, const Store& store);

toml::array to_array(const Value::List& items) {
  toml::array array;
  for (const Value& item : items) with_node(item, [&](const auto& node) { array.push_back(node); });
  return array;
}

toml::table to_table(const Value::Table& members) {
  toml::table table;
  for (const Member& member : members) {
    with_node(member.value, [&](const auto& node) { table.insert(member.key, node); });
  }
  return table;
}

template <typename Store>
void with_node(const Value& value, const Store& store) {
  std::visit(Overloaded{
                 [](std::monostate) {},
                 [&](const Value::List& items) { store(to_array(items)); },
                 [&](const Value::Table& members) { store(to_table(members)); },
                 [&](const auto& scalar) { store(scalar); },
             },
             value.data());
}

}  // namespace

Result<Value> parse_toml(std::string_view text, std::string_view file_name) {
  const auto refuse = [&](std::size_t line, std::string_view reason, std::string hint) {
    return fail(ErrorCode::invalid_profile, formatted("{}:{}: {}", file_name, line, reason),
                std::move(hint));
  };
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    return refuse(1, "the file is UTF-16", "save it as UTF-8");
  }
  if (const auto offset = offset_of_deep_nesting(text)) {
    const auto line = 1 + std::ranges::count(text.substr(0, *offset), '\n');
    return refuse(static_cast<std::size_t>(line),
                  formatted("nested more than {} deep", kDeepestNesting),
                  "no setting needs that many brackets or dots");
  }
  const toml::parse_result parsed = toml::parse(text);
  if (!parsed) {
    return refuse(parsed.error().source().begin.line, parsed.error().description(),
                  "a profile is TOML in UTF-8; text goes in quotes, and in 'single quotes' a "
                  "backslash stands for itself");
  }
  return from_node(parsed.table());
}

std::string to_toml(const Value::Table& members) {
  std::ostringstream text;
  text << toml::toml_formatter(to_table(members), toml::format_flags::none) << '\n';
  return text.str();
}

}  // namespace sandtrap
