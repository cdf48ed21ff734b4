#include "sys/directory_watch.hpp"

#include <sys/inotify.h>

#include <array>

namespace sandtrap::sys {

Result<DirectoryWatch> DirectoryWatch::open() {
  return DirectoryWatch(
      TRY(checked_fd(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC), "watch directories")));
}

void DirectoryWatch::add(int directory) {
  constexpr std::uint32_t kWrites =
      IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE;
  // The user's editor needs the watches more, so all are given back at the first refusal.
  if (events_ &&
      ::inotify_add_watch(events_.get(), path_through_proc(directory).c_str(), kWrites) < 0) {
    events_.close();
  }
}

bool DirectoryWatch::take_news() {
  std::array<char, 65536> events;
  bool has_news = false;
  while (::read(events_.get(), events.data(), events.size()) > 0) has_news = true;
  return has_news || errno != EAGAIN;
}

}  // namespace sandtrap::sys
