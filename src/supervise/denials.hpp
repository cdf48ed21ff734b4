#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace sandtrap {

struct Denial {
  std::string kind;
  std::string target;
  std::string hint;  ///< The flag that would allow it, or why none does.

  bool operator==(const Denial&) const = default;
};

/// What a command was refused: each once, in order, and no more than a reader can use.
class Denials {
 public:
  /// For each kind, so that a flood of one cannot crowd out the others.
  static constexpr std::size_t kMost = 32;

  void add(Denial denial);
  [[nodiscard]] const std::vector<Denial>& list() const { return list_; }

 private:
  std::vector<Denial> list_;
};

}  // namespace sandtrap
