// Opening, reading and listing files. `directory` is a descriptor or AT_FDCWD.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/path.hpp"
#include "base/text.hpp"
#include "sys/fd.hpp"

namespace sandtrap::sys {

Result<Fd> open_at(int directory, const std::string& path, int flags, mode_t mode = 0);

/// Fails if any part of `path` is a link. A path that was resolved and checked earlier therefore
/// still means the same place, whatever was swapped since.
Result<Fd> open_without_links(int directory, const std::string& path, int flags);

/// Follows links and ".." as if `root` were "/".
Result<Fd> open_in_root(int root, const SandboxPath& path, int flags);

/// Reads to the end, or to `limit` bytes.
Result<std::string> read_up_to(int fd, std::size_t limit);

/// The first `limit` bytes of a regular file. Anything else is nothing: a planted FIFO cannot hang
/// the caller.
std::optional<std::string> read_if_regular(int directory, const std::string& path,
                                           std::size_t limit = 1U << 20U);

/// Writes to a file that exists, such as a kernel control.
Result<> write_to(int directory, const std::string& path, std::string_view content);

Result<> create_file(int directory, const std::string& name, std::string_view content, mode_t mode);

/// Makes a directory of exactly this mode, and opens it for reading.
Result<Fd> create_directory(int directory, const std::string& name, mode_t mode);

/// Like `mkdir -p`, private to the caller.
Result<> create_directories(const HostPath& path);

Result<std::string> read_link(int directory, const std::string& path);

/// Does not follow a link at the end of `path`.
Result<FileStatus> status_at(int directory, const std::string& path);

bool exists(const HostPath& path);

/// The names in a directory, in its own order, without "." and "..". It stops soon after `enough`.
Result<Strings> list_directory(int directory, const std::string& path = ".",
                               std::size_t enough = SIZE_MAX);

}  // namespace sandtrap::sys
