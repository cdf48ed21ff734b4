// Reading the host's files by path, as git would: links are followed.
#pragma once

#include <string>
#include <string_view>

#include "base/path.hpp"
#include "git/format.hpp"

namespace sandtrap::git {

/// A file of settings, patterns or one path. Empty unless a regular file is there.
std::string text_of(const HostPath& file);

/// Without links, or `path` itself if they form a loop.
HostPath real_path(const HostPath& path);

/// `base / path`, except that ".." after a link leads to the parent of the link's target.
HostPath path_from(const HostPath& base, std::string_view path);

Files files_in(const HostPath& directory);

}  // namespace sandtrap::git
