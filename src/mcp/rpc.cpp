#include "mcp/rpc.hpp"

#include <utility>

#include "base/text.hpp"
#include "base/units.hpp"

namespace sandtrap::mcp {
namespace {

/// Null unless `id` is a string or an integer.
Value if_valid_id(const Value& id) {
  return id.as<std::string>() != nullptr || id.as<std::int64_t>() != nullptr ? id : Value();
}

}  // namespace

Incoming parse_message(std::string_view line) {
  if (trim(line).empty()) return {};
  const auto message = read_json(line);
  if (!message) {
    return Rejection{if_valid_id(salvage_id(line)), RpcCode::parse_error,
                     "the line is " + message.error().message};
  }
  const Value id = if_valid_id(message->at("id"));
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

  Value params = message->at("params");
  if (!has("id")) return Notification{std::move(method), std::move(params)};
  if (id.is_null()) return invalid("id must be a string or an integer");
  if (!params.is_null() && params.as<Value::Table>() == nullptr)
    return Rejection{id, RpcCode::invalid_params, "params must be an object"};
  return Request{id, std::move(method), std::move(params)};
}

bool is_same_id(const Value& left, const Value& right) { return to_json(left) == to_json(right); }

std::string result_line(const Value& id, Value::Table result) {
  Value::Table message{{"jsonrpc", "2.0"}, {"id", id}};
  message.push_back({"result", std::move(result)});
  return to_json(std::move(message));
}

std::string error_line(const Rejection& rejection) {
  Value::Table error{{"code", static_cast<int>(rejection.code)}, {"message", rejection.message}};
  if (!rejection.data.is_null()) error.push_back({"data", rejection.data});
  Value::Table message{{"jsonrpc", "2.0"}};
  // Unlike plain JSON-RPC, MCP has no null id.
  if (!rejection.id.is_null()) message.push_back({"id", rejection.id});
  message.push_back({"error", std::move(error)});
  return to_json(std::move(message));
}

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
    oversized_ = IdScanner();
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
  return Rejection{if_valid_id(std::exchange(oversized_, std::nullopt)->finish()),
                   RpcCode::invalid_request,
                   formatted("the message is larger than {}", to_text(Bytes{largest_}))};
}

}  // namespace sandtrap::mcp
