#include "supervise/terminal/terminal.hpp"

#include <sys/ioctl.h>

#include <csignal>

namespace sandtrap {
namespace {

using namespace std::chrono_literals;

// The kernel announces neither a change of a pty's modes nor a new reader.
constexpr Duration kTick = 50ms;
constexpr Duration kShortestWait = 200us;
// A prompt or a spinner never ends its line.
constexpr Duration kPatienceWithLine = 300ms;

bool same_keys(const termios& left, const termios& right) {
  return std::ranges::equal(left.c_cc, right.c_cc);
}

bool same_modes(const termios& left, const termios& right) {
  return left.c_iflag == right.c_iflag && left.c_oflag == right.c_oflag &&
         left.c_lflag == right.c_lflag && same_keys(left, right);
}

bool adds_carriage_returns(const termios& modes) {
  return (modes.c_oflag & OPOST) != 0 && (modes.c_oflag & ONLCR) != 0;
}

void drop_carriage_returns(std::string& bytes) {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (bytes[i] != '\r' || i + 1 == bytes.size() || bytes[i + 1] != '\n') bytes[kept++] = bytes[i];
  }
  bytes.resize(kept);
}

/// What a pty in line mode will echo for `line`; empty where that is hard to foresee.
std::string echo_of(const std::string& line, const termios& modes) {
  const auto is_special = [](unsigned char byte) {
    return (byte < ' ' && byte != '\t' && byte != '\n') || byte == 0x7F;
  };
  if ((modes.c_lflag & ECHO) == 0 || std::ranges::any_of(line, is_special)) return {};
  return adds_carriage_returns(modes) ? join(split(line, '\n'), "\r\n") : line;
}

}  // namespace

Terminal::Terminal(Settings settings, Fd outer, Fd master, Fd slave, Relay output)
    : settings_(std::move(settings)),
      outer_(std::move(outer)),
      master_(std::move(master)),
      slave_(std::move(slave)),
      output_(std::move(output)),
      next_tick_(Clock::now() + kTick) {
  output_.rewrite_with([this](std::string& bytes) { on_output(bytes); });
  output_.observe_with([this](std::string_view bytes) { on_shown(bytes); });
}

Result<std::unique_ptr<Terminal>> Terminal::attach(Settings settings, Fd master) {
  Fd outer = TRY(OuterTerminal::open(settings.stream));
  Fd slave =
      TRY(checked_fd(::ioctl(master.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC),
                     "open the pty"));
  Fd source = TRY(sys::duplicate(master.get()));
  Relay output(std::move(source), TRY(sys::duplicate(outer.get())), settings.max_output);
  return std::make_unique<Terminal>(std::move(settings), std::move(outer), std::move(master),
                                    std::move(slave), std::move(output));
}

void Terminal::watch(sys::Poller& poller) {
  show_held_lines();
  output_.watch(poller);
  if (winding_down_ || !master_) return;
  poller.at(next_tick_, [this] { tick(); });
  if (!input_.empty()) {
    poller.when_writable(master_.get(), [this] { flush_input(); });
  } else if (line_waiting_since_) {
    poller.at(next_offer_, [this] { offer_line(); });
  } else if (outer_.is_ours()) {
    poller.when_readable(outer_.fd(), [this] { on_input(); });
  }
}

termios Terminal::inner_modes() const {
  termios modes = settings_.modes;
  ::tcgetattr(slave_.get(), &modes);
  return modes;
}

/// A reader holds the line discipline's lock while it waits, and an empty read tries that lock.
bool Terminal::reader_is_waiting() const {
  char unused = 0;
  return ::read(slave_.get(), &unused, 0) < 0 && errno == EAGAIN;
}

bool Terminal::uses_job_control() {
  const pid_t foreground = ::tcgetpgrp(master_.get());
  // The session's leader has the foreground only while the command is parked.
  if (foreground > 0 && foreground != ::tcgetsid(master_.get())) {
    if (!first_foreground_) first_foreground_ = foreground;
    job_control_ = job_control_ || foreground != *first_foreground_;
  }
  return job_control_;
}

/// Brings the caller's terminal into the mode that the pty needs. False if that is raw mode, and
/// the terminal belongs to another job.
bool Terminal::follow_modes(bool may_leave_raw) {
  const termios inner = inner_modes();
  if (!uses_job_control() && same_modes(inner, settings_.modes)) {
    if (may_leave_raw) outer_.restore();
    return true;
  }
  if (!outer_.is_ours()) return false;
  if (!outer_.is_raw()) {
    unpark();
    // An end of file that is still queued would turn into a NUL.
    for (int lines = 0; lines < 1024 && sys::is_readable(outer_.fd()); ++lines) pass_input();
    line_waiting_since_.reset();
  }
  // A pty that is nobody's controlling terminal would signal nobody.
  const bool keep_signals = !job_control_ && (inner.c_lflag & ISIG) != 0 &&
                            (same_keys(inner, settings_.modes) || ::tcgetsid(master_.get()) < 0);
  outer_.make_raw({keep_signals, !settings_.is_output});
  return true;
}

void Terminal::tick() {
  next_tick_ = Clock::now() + kTick;
  if (winding_down_ || !master_) return;
  echo_to_drop_.clear();
  if (!follow_modes(true) || (!outer_.is_ours() && reader_is_waiting())) {
    settings_.stop_for_terminal();
  }
}

void Terminal::on_input() {
  if (winding_down_) return;
  if (outer_.has_hung_up()) {
    hang_up();
    return;
  }
  follow_modes(false);
  if (outer_.is_raw()) {
    pass_input();
  } else {
    line_waiting_since_ = Clock::now();
    offer_line();
  }
}

void Terminal::offer_line() {
  if (winding_down_ || !line_waiting_since_) return;
  // Soon at first, because a program that reads line by line is back at once.
  const Instant now = Clock::now();
  next_offer_ = now + std::clamp(now - *line_waiting_since_, kShortestWait, kTick);
  if (!sys::is_readable(outer_.fd()) || !outer_.is_ours() || outer_.has_hung_up()) {
    line_waiting_since_.reset();
    unpark();
  } else if (parking_ != Parking::no) {
    return;
  } else if (reader_is_waiting() && !sys::is_readable(slave_.get())) {
    pass_input();
  } else if (now - *line_waiting_since_ >= kTick && !sys::is_readable(slave_.get())) {
    // The command may be waiting in poll(), where nothing shows it. In the background, it will
    // stop and so give itself away if it reads what on_parked() puts there.
    parking_ = Parking::requested;
    settings_.ask_init({Request::Kind::park});
  }
}

void Terminal::on_parked() {
  if (parking_ != Parking::requested) return;
  if (reader_is_waiting()) {
    unpark();
    return;
  }
  // Of all input, only an end of file makes a pty readable and is not echoed.
  if (::write(master_.get(), &settings_.modes.c_cc[VEOF], 1) == 1) parking_ = Parking::yes;
}

void Terminal::unpark() {
  if (parking_ == Parking::no) return;
  if (parking_ == Parking::yes) ::tcflush(slave_.get(), TCIFLUSH);
  parking_ = Parking::no;
  settings_.ask_init({Request::Kind::unpark});
}

bool Terminal::undo_stop(int signal) {
  if (signal != SIGTTIN && signal != SIGTTOU) return false;
  const bool was_parked = parking_ != Parking::no;
  unpark();
  if (signal == SIGTTIN && was_parked && line_waiting_since_) pass_input();
  if (line_waiting_since_) line_waiting_since_ = Clock::now();
  settings_.ask_init({Request::Kind::signal_foreground, SIGCONT});
  return true;
}

void Terminal::pass_input() {
  line_waiting_since_.reset();
  const termios outer = outer_.modes();
  const termios inner = inner_modes();
  auto typed = outer_.read();
  if (!typed) return;
  if ((outer.c_lflag & ECHO) != 0) {
    echo_to_drop_ += echo_of(*typed, inner);
    screen_.feed(echo_of(*typed, outer));
  }
  if ((outer.c_lflag & ICANON) != 0 && !typed->ends_with('\n')) {
    const bool inner_wants_lines = (inner.c_lflag & ICANON) != 0;
    if (inner_wants_lines || typed->empty())
      *typed += static_cast<char>(settings_.modes.c_cc[VEOF]);
  }
  if (typed->find(static_cast<char>(settings_.modes.c_cc[VSUSP])) != std::string::npos) {
    typed_suspend_ = true;
  }
  input_ += *typed;
  next_tick_ = Clock::now() + kTick;
  flush_input();
}

void Terminal::flush_input() {
  const ssize_t written = ::write(master_.get(), input_.data(), input_.size());
  if (written > 0) input_.erase(0, static_cast<std::size_t>(written));
  if (written < 0 && errno != EAGAIN) input_.clear();
}

void Terminal::on_output(std::string& bytes) {
  // The caller's terminal has echoed this line already.
  if (const std::size_t at = bytes.find(echo_to_drop_); at != std::string::npos) {
    bytes.erase(at, echo_to_drop_.size());
    echo_to_drop_.clear();
  }
  // Before a password prompt is shown, echo must be off.
  if (!winding_down_) follow_modes(false);
  if (adds_carriage_returns(outer_.modes())) drop_carriage_returns(bytes);
}

void Terminal::on_shown(std::string_view bytes) {
  screen_.feed(bytes);
  forget_jumps_in_line_mode();
}

/// `clear` and progress bars move the cursor too, but leave the terminal in line mode.
void Terminal::forget_jumps_in_line_mode() {
  if (screen_.cursor_has_jumped() && (inner_modes().c_lflag & ICANON) != 0) screen_.forget_jumps();
}

bool Terminal::screen_is_taken() {
  forget_jumps_in_line_mode();
  // As by a pager further down the pipeline, whose drawing does not pass through here.
  const bool by_another_program = !outer_.is_raw() && (outer_.modes().c_lflag & ICANON) == 0;
  return screen_.is_alternate() || screen_.cursor_has_jumped() || by_another_program;
}

void Terminal::add_line(std::string line) {
  // What the command wrote earlier comes first, and may be the start of a full screen.
  output_.flush();
  if (held_lines_.empty()) break_line_at_ = Clock::now() + kPatienceWithLine;
  held_lines_.push_back(std::move(line));
}

void Terminal::show_held_lines() {
  if (held_lines_.empty() || output_.finished() || output_.pending() > 0 ||
      screen_.is_mid_sequence() || (line_is_open() && Clock::now() < break_line_at_) ||
      screen_is_taken())
    return;
  const std::string_view newline = adds_carriage_returns(outer_.modes()) ? "\n" : "\r\n";
  if (line_is_open()) output_.insert(newline);
  for (std::string& line : std::exchange(held_lines_, {})) output_.insert(line.append(newline));
}

void Terminal::resize() {
  winsize size{};
  if (::ioctl(outer_.fd(), TIOCGWINSZ, &size) != 0) return;
  ::ioctl(master_.get(), TIOCSWINSZ, &size);
  if (parking_ != Parking::no) settings_.ask_init({Request::Kind::signal_foreground, SIGWINCH});
}

void Terminal::release() {
  unpark();
  line_waiting_since_.reset();
  outer_.restore();
}

void Terminal::wind_down() {
  winding_down_ = true;
  output_.drain();
}

void Terminal::conclude(Outcome& outcome) const {
  if (output_.truncated()) outcome.output[0].truncated = true;
  // A terminal that has hung up is a reader that has left.
  if (const auto reason = output_.error(); reason && !outcome.error && !outer_.has_hung_up())
    outcome.error = fail_with_errno(*reason, "write to the terminal", ErrorCode::io_error).value();
}

void Terminal::hang_up() {
  // Closing the master hangs up the pty in turn.
  output_.abandon();
  master_.close();
  input_.clear();
}

}  // namespace sandtrap
