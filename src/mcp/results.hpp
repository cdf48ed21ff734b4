// What a job printed, as the result of a tool: words for a model, and the same as data. It is pure.
#pragma once

#include "base/value.hpp"
#include "mcp/job.hpp"

namespace sandtrap::mcp {

Value::Table report_command(const SessionSettings& settings, const Job& job, const JobResult& end);
Value::Table report_read(const SessionSettings& settings, const Job& job, const JobResult& end);
Value::Table report_write(const SessionSettings& settings, const Job& job, const JobResult& end);
Value::Table report_list(const SessionSettings& settings, const Job& job, const JobResult& end);
Value::Table report_diff(const SessionSettings& settings, const Job& job, const JobResult& end);

Value::Table report_error(const Error& error);

}  // namespace sandtrap::mcp
