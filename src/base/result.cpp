#include "base/result.hpp"

#include <system_error>

namespace sandtrap {

std::string_view name_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::usage: return "usage";
    case ErrorCode::invalid_value: return "invalid_value";
    case ErrorCode::invalid_profile: return "invalid_profile";
    case ErrorCode::invalid_path: return "invalid_path";
    case ErrorCode::unsafe_path: return "unsafe_path";
    case ErrorCode::command_not_found: return "command_not_found";
    case ErrorCode::not_executable: return "not_executable";
    case ErrorCode::unsupported_host: return "unsupported_host";
    case ErrorCode::io_error: return "io_error";
    case ErrorCode::policy_mismatch: return "policy_mismatch";
    case ErrorCode::install_failed: return "install_failed";
    case ErrorCode::unsupported_format: return "unsupported_format";
    case ErrorCode::session_not_found: return "session_not_found";
    case ErrorCode::session_exists: return "session_exists";
    case ErrorCode::key_not_found: return "key_not_found";
    case ErrorCode::file_not_found: return "file_not_found";
    case ErrorCode::permission_denied: return "permission_denied";
    case ErrorCode::is_directory: return "is_directory";
    case ErrorCode::conflict: return "conflict";
    case ErrorCode::needs_trust: return "needs_trust";
    case ErrorCode::disk_limit: return "disk_limit";
    case ErrorCode::invalid_snapshot: return "invalid_snapshot";
    case ErrorCode::setup_failed: break;
  }
  return "setup_failed";
}

Error::Error(ErrorCode code, std::string message, std::string hint, int errno_value,
             std::string subject)
    : code(code),
      message(std::move(message)),
      hint(std::move(hint)),
      errno_value(errno_value),
      subject(std::move(subject)) {}

Error::Error() = default;
Error::Error(const Error& other) = default;
Error::Error(Error&& other) noexcept = default;
Error& Error::operator=(const Error& other) = default;
Error& Error::operator=(Error&& other) noexcept = default;
Error::~Error() = default;

Failure fail(ErrorCode code, std::string message, std::string hint) {
  return Failure(Error{code, std::move(message), std::move(hint)});
}

Failure fail_with_errno(int errno_value, std::string_view action, ErrorCode code) {
  const std::string reason = std::generic_category().message(errno_value);
  return Failure(Error{code, formatted("cannot {}: {}", action, reason), {}, errno_value});
}

Failure within(std::string_view context, Error error) {
  error.message = formatted("{}: {}", context, error.message);
  return Failure(std::move(error));
}

}  // namespace sandtrap
