// Which objects a repository has. No object is ever unpacked here.
#pragma once

#include <optional>
#include <string_view>

#include "git/format.hpp"

namespace sandtrap::git {

/// The names in a pack's .idx file, in hexadecimal. Nothing if it is damaged.
std::optional<Strings> names_in_pack_index(std::string_view bytes, Hash hash);

class PackedObjects {
 public:
  /// Those in objects/pack of the git directory. An index without its pack does not count.
  static PackedObjects of(const Files& git_directory, Hash hash);

  /// `name` is in hexadecimal.
  [[nodiscard]] bool contains(std::string_view name) const;

 private:
  Hash hash_ = Hash::sha1;
  Strings names_by_pack_;  ///< Raw, in order and end to end.
};

}  // namespace sandtrap::git
