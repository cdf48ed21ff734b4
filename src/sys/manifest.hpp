// What the host's files were like when a layer over them, or a copy of them, last agreed with them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"
#include "sys/fd.hpp"

namespace sandtrap::sys {

/// Nanoseconds since the epoch, as file times are.
using FileTime = std::int64_t;

FileTime file_time_now();
FileTime changed_at(const FileStatus& status);
FileTime modified_at(const FileStatus& status);
timespec as_timespec(FileTime time);

/// Nothing where the file system does not say.
std::optional<FileTime> born_at(int fd);

/// Enough of a file's status to tell that it has changed.
struct Stamp {
  mode_t mode = 0;  ///< Zero where there was no file.
  std::int64_t size = 0;
  FileTime modified = 0;
  FileTime changed = 0;  ///< Zero where it says nothing, as for a file with other names.

  static Stamp of(const std::optional<FileStatus>& status);

  [[nodiscard]] bool exists() const { return mode != 0; }
  [[nodiscard]] bool is_directory() const { return S_ISDIR(mode); }

  /// Any two directories match: their entries have stamps of their own.
  [[nodiscard]] bool matches(const std::optional<FileStatus>& status) const;
};

struct Manifest {
  /// How a layer says that something was deleted.
  enum class Form : std::uint8_t {
    overlay,  ///< With the whiteouts and opaque directories of overlayfs.
    changes,  ///< The manifest lists a path that the layer lacks.
    copy,     ///< The same, and the layer also holds the unchanged files.
  };

  struct Entry {
    Stamp host;
    bool is_stale = false;  ///< The host's file changed while a command could have been using it.
    bool is_complete = false;    ///< All that the host had beneath it has an entry.
    FileTime agreed = 0;         ///< The layer's file is no change while this is its ctime.
    std::uint64_t checksum = 0;  ///< Of what the host's file held; zero if that is not known.
  };

  Form form = Form::overlay;
  /// A host file may have no entry. It counts as unchanged if its ctime is earlier than this.
  FileTime since = 0;
  std::map<std::string, Entry, std::less<>> entries = {};  ///< By relative path.

  [[nodiscard]] const Entry* find(std::string_view path) const;

  /// The names of the entries directly under `prefix`, which is empty or ends in a slash.
  [[nodiscard]] Strings names_under(const std::string& prefix) const;
  void erase_tree(const std::string& path);

  [[nodiscard]] std::string serialised() const;
  static Result<Manifest> parse(std::string_view bytes);

  /// The checksums are stored apart, since a keeper of the first release must be able to read the
  /// rest. They name the `serialised` manifest that they belong to.
  [[nodiscard]] std::string serialised_checksums(std::string_view serialised) const;

  /// False, with nothing taken, if they belong to another manifest.
  bool take_checksums(std::string_view checksums, std::string_view serialised);
};

}  // namespace sandtrap::sys
