// Changes as git prints them.
#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "changes/layer.hpp"

namespace sandtrap {

using TextSink = std::function<Result<>(std::string_view)>;

enum class BinaryFiles { in_full, named_only };

struct PatchFormat {
  BinaryFiles binary = BinaryFiles::named_only;
  git::Hash hash = git::Hash::sha1;
};

/// Whether a patch can say it. It cannot speak of directories, or of permissions other than
/// whether a file is executable.
bool fits_a_patch(const Change& change);

/// Each piece that `sink` gets is whole lines.
Result<> write_patch(const Layer& layer, const Change& change, PatchFormat format,
                     const TextSink& sink);

struct LineCounts {
  bool is_binary = false;
  std::size_t added = 0;
  std::size_t deleted = 0;
};

Result<LineCounts> count_lines(const Layer& layer, const Change& change);

/// In C's quotes, if it has a byte that needs them.
std::string quoted_path(const std::string& path);

}  // namespace sandtrap
