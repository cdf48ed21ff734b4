#include "supervise/outcome.hpp"

namespace sandtrap {

Outcome Outcome::of_failure(Error error) {
  Outcome failed;
  failed.error = std::move(error);
  return failed;
}

int Outcome::command_status() const {
  if (error && !started) return status();
  if (ended_by_limit && limit == LimitKind::timeout) return exit_status::kTimeout;
  if (signal) return exit_status::kSignalBase + *signal;
  return exit_code.value_or(exit_status::kOwnFailure);
}

int Outcome::status() const {
  if (!error) return command_status();
  switch (error->code) {
    case ErrorCode::command_not_found: return exit_status::kNotFound;
    case ErrorCode::not_executable: return exit_status::kNotExecutable;
    default: return exit_status::kOwnFailure;
  }
}

}  // namespace sandtrap
