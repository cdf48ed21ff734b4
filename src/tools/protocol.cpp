#include "tools/protocol.hpp"

#include <algorithm>

#include "base/json.hpp"
#include "policy/policy.hpp"

namespace sandtrap {

std::optional<ToolReply> ToolReply::from(const Value& document) {
  if (const Value* error = document.find("error");
      error != nullptr && error->as<std::monostate>() == nullptr) {
    constexpr auto kNames = names_of(ToolFault{});
    const auto* found = std::ranges::find(kNames, error->get<std::string>("code"));
    return failure(found == kNames.end() ? ToolFault::internal_error
                                         : static_cast<ToolFault>(found - kNames.begin()),
                   error->get<std::string>("message"));
  }
  const Value* output = document.find("output");
  return output == nullptr ? std::nullopt : std::optional(ToolReply{*output});
}

std::string ToolReply::line() const {
  if (!fault) return to_json(Value::Table{{"output", output}});
  return to_json(
      Value::Table{{"error", Value::Table{{"code", name_of(*fault)}, {"message", message}}}});
}

std::optional<ToolRequest> ToolRequest::parse(std::string_view line) {
  const Value document = parse_json(line).value_or(Value());
  const Value* input = document.find("input");
  const Value* subject = document.find(input == nullptr ? "search" : "call");
  if (subject == nullptr || subject->as<std::string>() == nullptr) return std::nullopt;
  ToolRequest request{input == nullptr, *subject->as<std::string>(), {}};
  if (input != nullptr) request.input = *input;
  return request;
}

std::string ToolRequest::line() const {
  if (is_search) return to_json(Value::Table{{"search", subject}});
  return to_json(Value::Table{{"call", subject}, {"input", input}});
}

}  // namespace sandtrap
