#include "sys/directory_watch.hpp"

#include <array>

namespace sandtrap::sys {

void DirectoryWatch::add(int directory) {
  // The user's editor needs the watches more, so all are given back at the first refusal.
  if (events_ &&
      ::inotify_add_watch(events_.get(), path_through_proc(directory).c_str(), kinds_) < 0) {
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
