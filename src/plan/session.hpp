#pragma once

#include <vector>

#include "plan/plan.hpp"

namespace sandtrap {

/// The names of what a session's directory of files holds.
namespace stored {
constexpr const char* kWorkspace = "workspace";
constexpr const char* kTmp = "tmp";
constexpr const char* kHome = "home";
constexpr const char* kPython = "python";

/// The layer over a toolchain or a git directory.
std::string layer_over(const SandboxPath& dest);
}  // namespace stored

/// The plan of a sandbox that stays for many commands, made from that of a single run. The
/// workspace, /tmp and home come from `store`. It has no guards, since those are renewed before
/// each command, and no bound on CPU time, which is each command's own.
Plan plan_session(Plan plan, const HostPath& store, bool store_holds_layers);

/// The masks and pins of a plan.
std::vector<Step> guards_of(const Plan& plan);

/// The name of what holds the writes to the mount at `dest`.
std::string layer_name(const Plan& plan, const SandboxPath& dest);

/// What has something else mounted on it beneath `root`, relative to that.
Strings covered_beneath(const Plan& plan, const SandboxPath& root);

}  // namespace sandtrap
