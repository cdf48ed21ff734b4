#pragma once

#include <string>
#include <string_view>

#include "base/path.hpp"
#include "sys/fd.hpp"

namespace sandtrap::fuzz {

/// A temporary directory for one input. Names are relative to it, and their parents are made as
/// needed.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] HostPath at(std::string_view name) const { return root_ / name; }
  [[nodiscard]] Fd directory(std::string_view name) const;
  void add_file(std::string_view name, std::string_view content) const;

  /// A text that changes when anything does, except beneath the top directory `spared`.
  [[nodiscard]] std::string state_outside(std::string_view spared) const;

 private:
  HostPath root_;
};

}  // namespace sandtrap::fuzz
