// Joins the caller's terminal to the sandbox's pty.
//
// Making the caller's terminal raw for the whole run would swallow type-ahead, take keys from a
// pager further down the pipeline, and keep Ctrl-C from the script that called us. So it stays in
// line mode, and a line is passed on only when the command wants it, until the command changes the
// pty's modes or starts job control. docs/architecture.md has the details.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "inside/messages.hpp"
#include "supervise/outcome.hpp"
#include "supervise/streams/relay.hpp"
#include "supervise/terminal/outer_terminal.hpp"
#include "supervise/terminal/screen.hpp"

namespace sandtrap {

class Terminal {
 public:
  struct Settings {
    int stream;      ///< A standard stream that is the caller's terminal.
    termios modes;   ///< Those that the pty started with.
    bool is_output;  ///< False where the command's output goes down a pipeline or to a file.
    Limit<Bytes> max_output;
    std::function<void(Request)> ask_init;
    /// The command wants the terminal while sandtrap is a background job.
    std::function<void()> stop_for_terminal;
  };

  Terminal(Settings settings, Fd outer, Fd master, Fd slave, Relay output);
  static Result<std::unique_ptr<Terminal>> attach(Settings settings, Fd master);

  void watch(sys::Poller& poller);
  void resize();

  void on_parked();
  /// True if the stop came from parking, and has been undone.
  bool undo_stop(int signal);
  /// Whether the suspend key was passed on since this was last asked.
  bool take_typed_suspend() { return std::exchange(typed_suspend_, false); }

  /// Leaves the caller's terminal as it was found, until the command next needs it.
  void release();
  /// Shows what the command has written so far, as far as the terminal takes it at once.
  void flush_output() { output_.flush(); }

  /// Shows a line between two of the command's. It is held while a full-screen program runs.
  void add_line(std::string line);
  [[nodiscard]] std::size_t lines_held() const { return held_lines_.size(); }
  [[nodiscard]] bool line_is_open() const { return !screen_.line_is_blank(); }

  void wind_down();
  [[nodiscard]] bool finished() const { return output_.finished(); }
  Fd take_unfinished() { return output_.take_unfinished(); }
  /// Records what became of the output.
  void conclude(Outcome& outcome) const;

 private:
  enum class Parking : std::uint8_t { no, requested, yes };

  void tick();
  void on_input();
  void on_output(std::string& bytes);
  void on_shown(std::string_view bytes);
  void forget_jumps_in_line_mode();
  bool screen_is_taken();
  void show_held_lines();
  bool follow_modes(bool may_leave_raw);
  void offer_line();
  void pass_input();
  void flush_input();
  void unpark();
  [[nodiscard]] termios inner_modes() const;
  [[nodiscard]] bool reader_is_waiting() const;
  bool uses_job_control();
  void hang_up();

  Settings settings_;
  OuterTerminal outer_;
  Fd master_;
  Fd slave_;
  Relay output_;
  Screen screen_;
  Strings held_lines_;
  Instant break_line_at_;

  Instant next_tick_;
  Instant next_offer_;
  std::optional<Instant> line_waiting_since_;
  Parking parking_ = Parking::no;
  std::string input_;
  std::string echo_to_drop_;
  std::optional<pid_t> first_foreground_;
  bool job_control_ = false;
  bool typed_suspend_ = false;
  bool winding_down_ = false;
};

}  // namespace sandtrap
