#include "mcp/rpc.hpp"

#include <utility>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace sandtrap::mcp {
namespace {

constexpr std::size_t kLongestOutline = 4096;

Value id_in(const Value& message) {
  const Value* id = message.find("id");
  const bool is_valid =
      id != nullptr && (id->as<std::string>() != nullptr || id->as<std::int64_t>() != nullptr);
  return is_valid ? *id : Value();
}

bool is_null(const Value& value) { return value.as<std::monostate>() != nullptr; }

Rejection unreadable(std::string_view line, const Error& reason) {
  Outline outline;
  outline.feed(line);
  return {outline.id(), RpcCode::parse_error, "the line is " + reason.message};
}

}  // namespace

Incoming parse_message(std::string_view line) {
  if (trim(line).empty()) return {};
  const auto message = read_json(line);
  if (!message) return unreadable(line, message.error());
  const Value id = id_in(*message);
  const auto invalid = [&](std::string reason) {
    return Rejection{id, RpcCode::invalid_request, std::move(reason)};
  };
  const auto has = [&](std::string_view key) { return message->find(key) != nullptr; };

  if (message->as<Value::Table>() == nullptr)
    return invalid("a message must be an object; there are no batches");
  if (!has("method") && (has("result") || has("error"))) return {};
  if (message->get<std::string>("jsonrpc") != "2.0") return invalid(R"(jsonrpc must be "2.0")");
  auto method = message->get<std::string>("method");
  if (method.empty()) return invalid("method must be the name of one");

  Value params = has("params") ? *message->find("params") : Value();
  if (!has("id")) return Notification{std::move(method), std::move(params)};
  if (is_null(id)) return invalid("id must be a string or an integer");
  if (!is_null(params) && params.as<Value::Table>() == nullptr)
    return Rejection{id, RpcCode::invalid_params, "params must be an object"};
  return Request{id, std::move(method), std::move(params)};
}

bool is_same_id(const Value& left, const Value& right) {
  const auto are_equal = [](const auto* one, const auto* other) {
    return one != nullptr && other != nullptr && *one == *other;
  };
  return are_equal(left.as<std::string>(), right.as<std::string>()) ||
         are_equal(left.as<std::int64_t>(), right.as<std::int64_t>());
}

std::string result_line(const Value& id, Value::Table result) {
  Value::Table message{{"jsonrpc", "2.0"}, {"id", id}};
  message.push_back({"result", std::move(result)});
  return to_json(std::move(message));
}

std::string error_line(const Rejection& rejection) {
  Value::Table error{{"code", static_cast<int>(rejection.code)}, {"message", rejection.message}};
  if (!is_null(rejection.data)) error.push_back({"data", rejection.data});
  Value::Table message{{"jsonrpc", "2.0"}};
  // Unlike plain JSON-RPC, MCP has no null id.
  if (!is_null(rejection.id)) message.push_back({"id", rejection.id});
  message.push_back({"error", std::move(error)});
  return to_json(std::move(message));
}

void Outline::feed(std::string_view bytes) {
  for (const char byte : bytes) {
    if (!in_string_ && (byte == '}' || byte == ']')) --depth_;
    if (depth_ <= 1 && text_.size() < kLongestOutline) text_ += byte;
    if (!in_string_ && (byte == '{' || byte == '[')) ++depth_;
    if (byte == '"' && !is_escaped_) in_string_ = !in_string_;
    is_escaped_ = in_string_ && byte == '\\' && !is_escaped_;
  }
}

Value Outline::id() const { return id_in(parse_json(text_).value_or(Value())); }

std::vector<Incoming> MessageReader::feed(std::string_view bytes) {
  std::vector<Incoming> messages;
  for (auto end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
    extend_line(bytes.substr(0, end));
    messages.push_back(end_line());
    bytes.remove_prefix(end + 1);
  }
  extend_line(bytes);
  return messages;
}

void MessageReader::extend_line(std::string_view bytes) {
  if (!oversized_ && line_.size() + bytes.size() > largest_) {
    oversized_ = Outline();
    oversized_->feed(std::exchange(line_, {}));
  }
  if (oversized_) {
    oversized_->feed(bytes);
  } else {
    line_ += bytes;
  }
}

Incoming MessageReader::end_line() {
  if (!oversized_) return parse_message(std::exchange(line_, {}));
  return Rejection{std::exchange(oversized_, std::nullopt)->id(), RpcCode::invalid_request,
                   formatted("the message is larger than {}", to_text(Bytes{largest_}))};
}

}  // namespace sandtrap::mcp
