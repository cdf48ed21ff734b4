#include "app/saving_watch.hpp"

namespace sandtrap {
namespace {

// A key that is held down, or pressed in a burst, has not read the announcement.
constexpr Duration kTimeToRead = std::chrono::milliseconds(500);

}  // namespace

/// True for a Ctrl-C.
bool SavingWatch::note(sys::SignalQueue::Arrival arrival) {
  if (!sys::asks_to_end(arrival.signal)) return false;
  // The caller still learns that the run was interrupted.
  if (!outcome_.signal) outcome_.signal = arrival.signal;
  const bool is_ctrl_c = arrival.signal == SIGINT && arrival.from_terminal;
  if (is_ctrl_c) outcome_.interrupted_from_terminal = true;
  return is_ctrl_c;
}

void SavingWatch::answer_ctrl_c() {
  if (announced_) {
    was_abandoned_ = was_abandoned_ || Clock::now() - *announced_ >= kTimeToRead;
  } else if (display_.tell) {
    display_.tell("saving the command's changes; press Ctrl-C again to abandon them");
    announced_ = Clock::now();
  }
}

void SavingWatch::conclude() {
  while (const auto arrival = signals_.take()) note(*arrival);
}

Result<> SavingWatch::advance(Bytes more) {
  while (const auto arrival = signals_.take()) {
    if (note(*arrival)) answer_ctrl_c();
  }
  if (was_abandoned_) return fail(ErrorCode::io_error, "the command's changes were abandoned");
  if (display_.progress) display_.progress(more);
  return {};
}

}  // namespace sandtrap
