#include "cli/progress.hpp"

#include <tuple>

#include "cli/console.hpp"

namespace sandtrap {
namespace {

constexpr Duration kUpdateInterval = std::chrono::milliseconds(200);
constexpr std::string_view kWipeLine = "\r\x1b[K";

}  // namespace

ProgressLine::ProgressLine(std::string_view activity)
    : activity_(activity),
      next_update_(stderr_is_terminal() ? Clock::now() + kUpdateInterval : Instant::max()) {}

ProgressLine::~ProgressLine() {
  if (is_shown_) std::ignore = sys::write_all(STDERR_FILENO, kWipeLine);
}

void ProgressLine::advance(Bytes more) {
  done_.count += more.count;
  if (Clock::now() < next_update_) return;
  next_update_ = Clock::now() + kUpdateInterval;
  is_shown_ = true;
  std::ignore = sys::write_all(
      STDERR_FILENO, formatted("{}sandtrap: {}: {}", kWipeLine, activity_, to_rounded_text(done_)));
}

}  // namespace sandtrap
