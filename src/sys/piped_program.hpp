#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "sys/poller.hpp"
#include "sys/process.hpp"

namespace sandtrap::sys {

/// A program whose output an event loop collects. It dies with this object or with this process.
class PipedProgram {
 public:
  struct Bounds {
    std::size_t output;  ///< The program is over once it has written more.
    std::size_t errors;  ///< Only the last so many bytes of its standard error are kept.
  };

  /// `execute` runs in the child, whose streams are in place. It returns only if it fails.
  static Result<PipedProgram> start(std::string_view input, Bounds bounds,
                                    const std::function<Result<>()>& execute);

  void watch(Poller& poller);

  [[nodiscard]] bool has_overflowed() const { return output_.bytes.size() > bounds_.output; }
  [[nodiscard]] bool is_over() const { return has_exited_ || has_overflowed(); }
  [[nodiscard]] const std::string& output() const { return output_.bytes; }
  [[nodiscard]] const std::string& errors() const { return errors_.bytes; }
  Child& process() { return process_; }

 private:
  struct Stream {
    Fd pipe;
    std::string bytes = {};

    /// False if there is nothing to read for now.
    bool read_some();
  };

  PipedProgram(Child process, Fd output, Fd errors, Bounds bounds)
      : process_(std::move(process)),
        output_{std::move(output)},
        errors_{std::move(errors)},
        bounds_(bounds) {}
  void read_errors();

  Child process_;
  Stream output_;
  Stream errors_;
  Bounds bounds_;
  bool has_exited_ = false;
};

}  // namespace sandtrap::sys
