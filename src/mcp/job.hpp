// A tool call is one run of sandtrap's own command line, so the policy is enforced there alone.
#pragma once

#include <cstdint>
#include <string>

#include "plan/command_plan.hpp"

namespace sandtrap::mcp {

/// A hidden first argument. With it, sandtrap writes each of its own messages to standard error as
/// a line of JSON: {"notice": TEXT} or {"error": {"code", "message", "hint"}}.
constexpr const char* kJsonMessages = "__json-messages";

/// What the operator has fixed for every call.
struct SessionSettings {
  /// For each stream, file or patch. A result holds two streams, each escaped and given twice, and
  /// must still fit a client's buffer.
  static constexpr Bytes kMostOutput{256U << 10U};

  std::string session;
  Strings flags;  ///< Where commands differ from the session's own policy.
  SandboxPath directory;
  SandboxLimits sandbox_limits;
  CommandLimits limits;
  std::string network;  ///< In words.

  [[nodiscard]] Bytes most_output() const {
    return std::min(limits.max_output.value_or(kMostOutput), kMostOutput);
  }
};

struct Job {
  static constexpr std::size_t kLargestDocument = std::size_t{32} << 20U;

  Strings words;  ///< After "sandtrap".
  std::string input = {};
  std::uint64_t offset = 0;             ///< Where in a file the output begins.
  std::size_t keep = kLargestDocument;  ///< After so much output, the job is ended.
  Limit<Duration> timeout = {};         ///< The call's own, if it is shorter than the operator's.
};

struct JobResult {
  bool succeeded = false;
  std::string output;
  bool is_cut = false;
  std::string messages;  ///< Its standard error; see kJsonMessages.
};

}  // namespace sandtrap::mcp
