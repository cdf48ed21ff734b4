// A git directory in memory, for the fuzz target and the unit tests.
#pragma once

#include <map>
#include <string>

#include "git/refs.hpp"

namespace sandtrap::fuzz {

struct GitDirectory {
  std::map<std::string, std::string> contents;

  /// Of the contents as they are now.
  [[nodiscard]] git::Files files() const {
    return {[copy = contents](const std::string& path) {
              const auto found = copy.find(path);
              return found == copy.end() ? std::nullopt : std::optional(found->second);
            },
            [copy = contents](const std::string& directory) {
              Strings paths;
              for (const auto& [path, content] : copy) {
                if (path.starts_with(directory + '/')) paths.push_back(path);
              }
              return paths;
            }};
  }

  void write(const git::FileUpdates& updates) {
    for (const auto& [path, content] : updates) {
      contents.erase(path);
      if (content) contents[path] = *content;
    }
  }
};

}  // namespace sandtrap::fuzz
