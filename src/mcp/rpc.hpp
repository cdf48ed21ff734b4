// JSON-RPC 2.0, one message to a line. It is pure, and takes any bytes at all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/json.hpp"

namespace sandtrap::mcp {

constexpr std::size_t kLargestMessage = std::size_t{4} << 20U;

enum class RpcCode : std::int16_t {
  parse_error = -32700,
  invalid_request = -32600,
  method_not_found = -32601,
  invalid_params = -32602,
  unsupported_version = -32022,
};

struct Request {
  Value id;
  std::string method;
  Value params;
};

struct Notification {
  std::string method;
  Value params;
};

struct Rejection {
  Value id;  ///< Null if none could be made out.
  RpcCode code;
  std::string message;
  Value data = {};
};

/// Nothing stands for what calls for no answer: a blank line, or a response.
using Incoming = std::variant<std::monostate, Request, Notification, Rejection>;

Incoming parse_message(std::string_view line);

bool is_same_id(const Value& left, const Value& right);

std::string result_line(const Value& id, Value::Table result);
std::string error_line(const Rejection& rejection);

/// Cuts a stream into messages, in bounded memory.
class MessageReader {
 public:
  explicit MessageReader(std::size_t largest = kLargestMessage) : largest_(largest) {}

  /// One for each line that `bytes` completes.
  std::vector<Incoming> feed(std::string_view bytes);

 private:
  void extend_line(std::string_view bytes);
  Incoming end_line();

  std::size_t largest_;
  std::string line_;
  std::optional<IdScanner> oversized_;  ///< In place of the line.
};

}  // namespace sandtrap::mcp
