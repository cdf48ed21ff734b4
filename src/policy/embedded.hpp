// The files of profiles/, which the build turns into a source file.
#pragma once

#include <span>
#include <string_view>

namespace sandtrap {

struct EmbeddedFile {
  std::string_view name;  ///< Without ".toml".
  std::string_view text;
};

std::span<const EmbeddedFile> builtin_profiles();

}  // namespace sandtrap
