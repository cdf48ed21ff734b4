#pragma once

#include "app/commits.hpp"
#include "app/review.hpp"

namespace sandtrap {

struct DiffStyle {
  bool is_statistics = false;
  bool shows_all = false;  ///< Otherwise a terminal gets one line for each git-ignored tree.
};

/// To standard output.
Result<> print_diff(const Caller& caller, const Review& review, const CommitList& commits,
                    DiffStyle style);

}  // namespace sandtrap
