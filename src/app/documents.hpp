// The JSON documents. Their fields are a promise to programs: add to them, never change them.
#pragma once

#include "base/value.hpp"
#include "launch/outcome.hpp"
#include "plan/plan.hpp"

namespace sandtrap {

constexpr int kDocumentVersion = 1;

Value error_document(const Error& error);

enum class Output { included, left_out };

/// `plan` is null if the run failed before there was one.
Value result_document(const Outcome& outcome, const Plan* plan, Output output);

Value plan_document(const Plan& plan);

}  // namespace sandtrap
