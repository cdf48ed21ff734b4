#include "policy/tool.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>

#include "base/json.hpp"
#include "base/schema.hpp"

namespace sandtrap {
namespace {

Result<std::string> read_tool_name(const Value& value) {
  constexpr std::size_t kLongest = 64;
  const auto is_allowed = [](unsigned char letter) {
    return (letter < 0x80 && std::isalnum(letter) != 0) || letter == '_' || letter == '-' ||
           letter == '.';
  };
  std::string name = TRY(read_text(value));
  if (!name.empty() && name.size() <= kLongest && !name.starts_with('-') &&
      std::ranges::all_of(name, is_allowed))
    return name;
  return fail(ErrorCode::invalid_value, formatted("'{}' is not a tool's name", name),
              "use up to 64 letters, digits, dots, dashes and underscores");
}

/// A TOML date, or a number that JSON lacks. Either would silently become null.
bool holds_what_json_lacks(const Value& value) {
  if (const auto* items = value.as<Value::List>())
    return std::ranges::any_of(*items, holds_what_json_lacks);
  if (const auto* members = value.as<Value::Table>())
    return std::ranges::any_of(*members, holds_what_json_lacks, &Member::value);
  if (const auto* number = value.as<double>()) return !std::isfinite(*number);
  return value.as<std::monostate>() != nullptr && value.line() > 0;
}

/// TOML has no null, so a schema may also be JSON in a string.
Result<Value> read_schema(const Value& value) {
  if (holds_what_json_lacks(value)) {
    return fail(ErrorCode::invalid_value, "JSON has no dates, times, inf or nan",
                "put the value in quotes");
  }
  const auto* text = value.as<std::string>();
  auto schema = read_json(text != nullptr ? *text : to_json(value));
  if (!schema)
    return fail(ErrorCode::invalid_value, "the text is " + schema.error().message,
                "write the schema as a table, or as JSON in a string");
  TRY(check_schema(*schema));
  return std::move(*schema);
}

Result<Strings> read_tool_command(const Value& value, const Origin& origin) {
  const auto* words = value.as<Value::List>();
  if (words == nullptr || words->empty())
    return wrong_type(value, "a list of the program and its arguments");
  Strings command;
  for (const Value& word : *words) command.push_back(TRY(read_text(word)));
  if (command.front().find('/') != std::string::npos)
    command.front() = TRY(read_host_path(words->front(), origin)).str();
  return command;
}

Result<> read_tool_member(Tool& tool, const Member& member, const Origin* origin) {
  constexpr auto kKeys = std::to_array<std::string_view>(
      {"name", "description", "input_schema", "output_schema", "timeout", "command"});
  const auto& [key, value] = member;
  if (key == "name") {
    tool.name = TRY(read_tool_name(value));
  } else if (key == "description") {
    tool.description = TRY(read_text(value));
  } else if (key == "input_schema") {
    tool.input_schema = TRY(read_schema(value));
  } else if (key == "output_schema") {
    tool.output_schema = TRY(read_schema(value));
  } else if (key == "timeout") {
    tool.timeout = TRY(parse_duration(TRY(read_amount(value))));
  } else if (key == "command" && origin != nullptr) {
    tool.command = TRY(read_tool_command(value, *origin));
  } else {
    return unknown_key(key, std::span(kKeys).first(kKeys.size() - (origin == nullptr ? 1 : 0)));
  }
  return {};
}

std::string with_home(std::string_view path, std::string_view home) {
  for (const std::string_view spelling : {"~/", "$HOME/", "${HOME}/", "$HOME\"/", "${HOME}\"/"}) {
    if (path.starts_with(spelling)) return formatted("{}/{}", home, path.substr(spelling.size()));
  }
  return std::string(path);
}

}  // namespace

Strings paths_mentioned(std::string_view text, std::string_view home) {
  // A path may itself have a separator in it, so each kind of text gets its own reading.
  constexpr std::string_view kSeparators = " \t\n'\"`=:,;|&<>()[]@";
  constexpr auto kEnds =
      std::to_array<std::string_view>({kSeparators, " \t\n;|&<>)", "'\"\n", ":", ",", ""});
  Strings paths;
  for (std::size_t start = 0; start < text.size();) {
    std::string_view rest = text.substr(start);
    const std::size_t length = std::min(rest.find_first_of(kSeparators), rest.size());
    start += length + 1;
    if (length == 0) continue;
    // As in -I/usr/include.
    if (rest.starts_with('-')) rest.remove_prefix(std::min(rest.find('/'), length));
    for (const std::string_view ends : kEnds) {
      const std::string path = with_home(rest.substr(0, rest.find_first_of(ends)), home);
      if (path.find('/') != std::string::npos && path.size() < PATH_MAX) paths.push_back(path);
    }
  }
  std::ranges::sort(paths);
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  return paths;
}

Result<Tool> read_tool(const Value& declaration, const Origin* origin) {
  const auto* members = declaration.as<Value::Table>();
  if (members == nullptr) return wrong_type(declaration, "a table");
  Tool tool;
  const auto name = declaration.get<std::string>("name");
  for (const Member& member : *members) {
    if (member.value.as<std::monostate>() != nullptr) continue;
    auto read = read_tool_member(tool, member, origin);
    if (!read)
      return within(
          name.empty() || member.key == "name" ? member.key : formatted("{}: {}", name, member.key),
          read.error());
  }
  if (tool.name.empty() || (origin != nullptr && tool.command.empty())) {
    return fail(ErrorCode::invalid_value,
                formatted("this tool has no '{}'", tool.name.empty() ? "name" : "command"),
                "see HOST TOOLS in sandtrap-python(1)");
  }
  return tool;
}

Result<> add_tool(Policy& policy, const Value& declaration, const Origin& origin) {
  Tool tool = TRY(read_tool(declaration, &origin));
  std::erase_if(policy.tools, [&](const Tool& earlier) { return earlier.name == tool.name; });
  policy.tools.push_back(std::move(tool));
  return {};
}

Value write_tools(const Policy& policy) {
  Value::List tools;
  for (const Tool& tool : policy.tools) {
    tools.emplace_back(Value::Table{{"name", tool.name},
                                    {"description", tool.description},
                                    {"input_schema", trim(to_json(tool.input_schema))},
                                    {"output_schema", trim(to_json(tool.output_schema))},
                                    {"timeout", to_text(tool.timeout)},
                                    {"command", tool.command}});
  }
  return tools;
}

}  // namespace sandtrap
