// The tools: what each takes, and the command line that it stands for. It is pure.
#pragma once

#include <string_view>
#include <vector>

#include "base/value.hpp"
#include "mcp/job.hpp"

namespace sandtrap::mcp {

struct Parameter {
  struct Type {
    std::string_view schema;    ///< As JSON.
    std::string_view expected;  ///< Completes "NAME must be".
    bool is_program_argument = false;
  };
  enum class Need : std::uint8_t { optional, required };

  std::string_view name;
  Type type;
  Need need;
  std::string_view description;
};

struct Tool {
  enum class Effect : std::uint8_t {
    reads,
    writes,
    writes_in_turn,  ///< Each call builds on the one before.
  };

  /// A member of the structured result, and the JSON type that it has unless it is null.
  using Field = std::pair<std::string_view, std::string_view>;

  std::string_view name;
  std::string_view description;
  Effect effect;
  std::vector<Parameter> parameters;
  std::vector<Field> fields;
  Job (*plan)(const SessionSettings& settings, const Value& arguments);
  Value::Table (*report)(const SessionSettings& settings, const Job& job, const JobResult& end);

  /// Checks the arguments first. A null argument counts as left out.
  [[nodiscard]] Result<Job> job_for(const SessionSettings& settings, Value::Table arguments) const;

  /// For tools/list.
  [[nodiscard]] Value listing() const;
};

const std::vector<Tool>& all_tools();

}  // namespace sandtrap::mcp
