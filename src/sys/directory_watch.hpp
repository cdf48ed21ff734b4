#pragma once

#include "sys/fd.hpp"

namespace sandtrap::sys {

/// Tells that nothing has happened in some directories, so that they need not be read again.
class DirectoryWatch {
 public:
  static Result<DirectoryWatch> open();

  /// Covers its entries, and not what is beneath them.
  void add(int directory);

  /// Whether anything may have happened since the last call. Always true once the kernel has
  /// refused a directory.
  bool take_news();

 private:
  explicit DirectoryWatch(Fd events) : events_(std::move(events)) {}

  Fd events_;
};

}  // namespace sandtrap::sys
