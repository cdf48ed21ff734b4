#pragma once

#include <sys/inotify.h>

#include "sys/fd.hpp"

namespace sandtrap::sys {

/// Tells whether anything has happened in some directories.
class DirectoryWatch {
 public:
  static constexpr std::uint32_t kArrivals = IN_CREATE | IN_MOVED_TO;
  static constexpr std::uint32_t kWrites =
      kArrivals | IN_DELETE | IN_MOVED_FROM | IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE;

  explicit DirectoryWatch(std::uint32_t kinds)
      : events_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)), kinds_(kinds) {}

  /// Readable when there is news. -1 once the kernel has refused.
  [[nodiscard]] int fd() const { return events_.get(); }

  /// Covers its entries, and not what is beneath them.
  void add(int directory);

  /// Whether anything may have happened since the last call. Always true once the kernel has
  /// refused.
  bool take_news();

 private:
  Fd events_;
  std::uint32_t kinds_;
};

}  // namespace sandtrap::sys
