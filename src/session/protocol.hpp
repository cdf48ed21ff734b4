// What a keeper and its clients say to each other. The keeper speaks first, so a client that gets
// no greeting knows that nothing of its own was done.
//
//   client                        keeper
//                                 hello GREETING...   or   error ERROR...
//   run ORDER...
//   files KIND PATH               files ROOM COVERED... + the sandbox's root
//   signal NUMBER, kill
//   finish EXIT_STATUS            summary SUMMARY...   (unasked, if the sandbox ends first)
//   drain + what leftovers write
//   rest                          hangs up, and leaves if nothing is running
//   save                          save   (once Python's variables are on disk)
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "supervise/supervised_sandbox.hpp"
#include "survey/caller.hpp"
#include "sys/message.hpp"

namespace sandtrap {

constexpr const char* kKeeperSocket = "keeper.sock";

namespace tag {
constexpr const char* kHello = "hello";
constexpr const char* kError = "error";
constexpr const char* kFiles = "files";
constexpr const char* kSignal = "signal";
constexpr const char* kKill = "kill";
constexpr const char* kFinish = "finish";
constexpr const char* kSummary = "summary";
constexpr const char* kDrain = "drain";
constexpr const char* kRest = "rest";
constexpr const char* kSave = "save";
}  // namespace tag

/// The variables by which a broker finds its way out.
inline constexpr auto kRouteVariables = std::to_array<std::string_view>(
    {"SANDTRAP_DNS", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"});

/// A digest of their values, among which there may be a password.
std::string route_of(const Environment& environment);

/// The parts of the sandbox's plan that a client needs, and the keeper's route.
Strings greeting_of(const Plan& plan);
Result<Plan> take_greeting(sys::Message& message, std::string& route);

Strings fields_of(const Error& error);
Error take_error(sys::Message& message);

Strings fields_of(const SupervisedSandbox::Summary& summary);
SupervisedSandbox::Summary take_summary(sys::Message& message);

}  // namespace sandtrap
