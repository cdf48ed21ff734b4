#pragma once

#include <string_view>

#include "changes/apply.hpp"

namespace sandtrap {

/// A count of bytes on standard error, if that is a terminal and the work takes a while. It is
/// wiped on destruction.
class ProgressLine {
 public:
  explicit ProgressLine(std::string_view activity);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ProgressLine(ProgressLine&&) = delete;
  ProgressLine& operator=(ProgressLine&&) = delete;
  ~ProgressLine();

  Progress callback() {
    return [this](Bytes more) { advance(more); };
  }

 private:
  void advance(Bytes more);

  std::string_view activity_;
  Bytes done_;
  Instant next_update_;
  bool is_shown_ = false;
};

}  // namespace sandtrap
