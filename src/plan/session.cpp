#include "plan/session.hpp"

namespace sandtrap {
namespace {

bool is_guard(const Step& step) { return step.is<step::Mask>() || step.is<step::Pin>(); }

void take_from_store(Step& step, const Plan& plan) {
  const bool is_scratch = step.is<step::Scratch>();
  if (plan.workspace.includes(step.dest) && (is_scratch || step.is<step::Copy>())) {
    step.action = step::Stored{layer_name(plan, step.dest)};
  } else if (plan.workspace.includes(step.dest) && step.is<step::Overlay>()) {
    std::get<step::Overlay>(step.action).fallback = step::Overlay::Fallback::none;
  } else if (is_scratch && step.dest == SandboxPath("/tmp")) {
    step.action = step::Stored{stored::kTmp};
  } else if (is_scratch && step.dest == plan.home) {
    step.action = step::Stored{stored::kHome};
  } else if (is_scratch && step.dest == SandboxPath(support::kState)) {
    step.action = step::Stored{stored::kPython};
  }
}

}  // namespace

Plan plan_session(Plan plan, const HostPath& store, bool store_holds_layers) {
  std::erase_if(plan.steps, is_guard);
  for (Step& step : plan.steps) take_from_store(step, plan);
  plan.disk_layer = store;
  plan.layers_on_disk = store_holds_layers;
  plan.tracks_changes = false;
  plan.limits.cpu_time.reset();
  plan.limits.in_session = true;
  return plan;
}

std::vector<Step> guards_of(const Plan& plan) {
  std::vector<Step> guards;
  std::ranges::copy_if(plan.steps, std::back_inserter(guards), is_guard);
  return guards;
}

/// FNV-1a, because a session must find its layers again with any later release.
std::string stored::layer_over(const SandboxPath& dest) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : dest.str())
    hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return formatted("layer-{:016x}", hash);
}

std::string layer_name(const Plan& plan, const SandboxPath& dest) {
  return dest == plan.workspace.path ? stored::kWorkspace : stored::layer_over(dest);
}

Strings covered_beneath(const Plan& plan, const SandboxPath& root) {
  Strings covered;
  for (const Step& step : plan.steps) {
    if (step.dest != root && root.contains(step.dest) && !step.is<step::Pin>()) {
      covered.push_back(step.dest.relative_to(root));
    }
  }
  return covered;
}

}  // namespace sandtrap
