// What a keeper and its clients say to each other. The keeper speaks first, so a client that gets
// no greeting knows that nothing of its own was done.
//
//   client                        keeper
//                                 Hello and Welcome, or Failed
//   Order
//   OpenFiles                     FilesLent
//   Signal, FilterLoaded
//   Finish                        Summary (unasked, if the sandbox ends first)
//   Drain
//   Rest                          hangs up, and leaves if nothing is running
//   Save                          Save, once Python's variables are on disk
//
// A keeper may outlive the binary that it was started from. So Hello, Failed, Rest and Save are the
// same in every version.
#pragma once

#include <array>

#include "base/digest.hpp"
#include "supervise/supervised_sandbox.hpp"

namespace sandtrap {

constexpr const char* kKeeperSocket = "keeper.sock";
constexpr int kProtocolVersion = 2;

struct Hello {
  static constexpr std::string_view kTag = "hello";
  int version = kProtocolVersion;
  SANDTRAP_FIELDS(version)
};

struct Welcome {
  static constexpr std::string_view kTag = "welcome";
  std::uint64_t route = 0;  ///< The keeper's route_of().
  SandboxOutline sandbox;
  SANDTRAP_FIELDS(route, sandbox)
};

struct OpenFiles {
  static constexpr std::string_view kTag = "files";
  std::string operation;  ///< These two are for the history.
  Strings paths;
  SANDTRAP_FIELDS(operation, paths)
};

struct FilesLent {
  static constexpr std::string_view kTag = "lent";
  sys::PassedFd root;
  Bytes room;
  Strings mount_points;
  SANDTRAP_FIELDS(root, room, mount_points)
};

/// To every process of the client's command.
struct Signal {
  static constexpr std::string_view kTag = "signal";
  int number = 0;
  SANDTRAP_FIELDS(number)
};

struct Finish {
  static constexpr std::string_view kTag = "finish";
  int exit_status = 0;
  SANDTRAP_FIELDS(exit_status)
};

/// A stream that processes which outlive the command still write to.
struct Drain {
  static constexpr std::string_view kTag = "drain";
  sys::PassedFd output;
  SANDTRAP_FIELDS(output)
};

struct Rest {
  static constexpr std::string_view kTag = "rest";
  SANDTRAP_FIELDS()
};

struct Save {
  static constexpr std::string_view kTag = "save";
  SANDTRAP_FIELDS()
};

using ClientMessage =
    std::variant<Order, OpenFiles, Signal, report::FilterLoaded, Finish, Drain, Rest, Save>;

/// The variables by which a broker finds its way out.
inline constexpr auto kRouteVariables = std::to_array<std::string_view>(
    {"SANDTRAP_DNS", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"});

/// A checksum of their values, among which there may be a password.
inline std::uint64_t route_of(const Environment& environment) {
  std::uint64_t sum = 0;
  for (const std::string_view name : kRouteVariables)
    sum = checksum(environment.get(name).value_or(""), sum);
  return sum;
}

}  // namespace sandtrap
