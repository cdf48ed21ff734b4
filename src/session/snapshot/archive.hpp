// A .tar.zst as a stream. libarchive and zstd stay behind this file; zstd is driven directly,
// because libarchive writes no checksum.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "changes/apply.hpp"

namespace sandtrap {

struct ArchiveEntry {
  std::string path;
  mode_t mode = 0;  ///< With the type, which is zero for a hard link.
  std::int64_t size = 0;
  timespec modified = {};
  std::string link_target = {};  ///< Of a hard link, it is the path of an earlier entry.

  [[nodiscard]] bool is_hard_link() const { return (mode & S_IFMT) == 0 && !link_target.empty(); }
};

class ArchiveWriter {
 public:
  static Result<std::unique_ptr<ArchiveWriter>> open(int sink, const Progress& progress);
  virtual ~ArchiveWriter() = default;

  /// `file` has the content of a regular file, and is -1 for anything else.
  virtual Result<> add(const ArchiveEntry& entry, int file) = 0;
  virtual Result<> add_text(const std::string& path, std::string_view content) = 0;

  /// Without this, the archive is left truncated, so that no reader takes it for whole.
  virtual Result<> finish() = 0;
};

class ArchiveReader {
 public:
  using BlockSink = std::function<Result<>(std::int64_t offset, std::string_view bytes)>;

  static Result<std::unique_ptr<ArchiveReader>> open(int source);
  virtual ~ArchiveReader() = default;

  /// Nothing at the end, once the checksum has held.
  virtual Result<std::optional<ArchiveEntry>> next() = 0;

  /// The content of the entry that next() gave, without its holes.
  virtual Result<> read_content(const BlockSink& take) = 0;
};

Failure invalid_snapshot(std::string_view reason);

}  // namespace sandtrap
