#include <archive.h>
#include <archive_entry.h>
#include <zstd.h>

#include "session/snapshot/archive.hpp"
#include "sys/file.hpp"

namespace sandtrap {
namespace {

constexpr std::size_t kReadPiece = 1U << 17U;

// An archive chooses how much memory it takes to decompress. 2^27 bytes is what `zstd -22` needs.
constexpr int kLargestWindow = 27;

std::string text_of(const char* text) { return text == nullptr ? "" : text; }

struct TarZstReader final : ArchiveReader {
  int source;
  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> decompressor{::ZSTD_createDCtx(),
                                                                       ::ZSTD_freeDCtx};
  std::string compressed;
  std::size_t consumed = 0;
  std::string plain = std::string(kReadPiece, '\0');
  bool is_within_frame = true;
  Result<> source_state;
  std::unique_ptr<archive, int (*)(archive*)> tar{::archive_read_new(), ::archive_read_free};

  explicit TarZstReader(int fd) : source(fd) {}

  /// Fills `plain`, and returns how much of it. Zero is the end.
  Result<std::size_t> decompress() {
    ZSTD_outBuffer output{plain.data(), plain.size(), 0};
    while (output.pos == 0) {
      if (consumed == compressed.size()) {
        compressed = TRY(sys::read_up_to(source, kReadPiece));
        consumed = 0;
      }
      if (compressed.empty() && !is_within_frame) break;
      ZSTD_inBuffer input{compressed.data(), compressed.size(), consumed};
      const std::size_t hint = ::ZSTD_decompressStream(decompressor.get(), &output, &input);
      if (::ZSTD_isError(hint) != 0) {
        return invalid_snapshot(
            formatted("it is no intact .tar.zst ({})", ::ZSTD_getErrorName(hint)));
      }
      if (compressed.empty() && output.pos == 0) return invalid_snapshot("it is truncated");
      consumed = input.pos;
      is_within_frame = hint != 0;
    }
    return output.pos;
  }

  [[nodiscard]] Result<> check(int returned) const {
    TRY(Result<>(source_state));
    if (returned >= ARCHIVE_WARN && returned != ARCHIVE_RETRY) return {};
    return invalid_snapshot(text_of(::archive_error_string(tar.get())));
  }

  Result<> read_to_the_end() {
    constexpr std::size_t kMostPadding = 4U << 20U;
    for (std::size_t padding = 0; padding < kMostPadding;) {
      const std::size_t count = TRY(decompress());
      if (count == 0) return {};
      padding += count;
    }
    return invalid_snapshot("something follows its end");
  }

  Result<std::optional<ArchiveEntry>> next() override {
    archive_entry* header = nullptr;
    const int code = ::archive_read_next_header(tar.get(), &header);
    TRY(check(code));
    if (code == ARCHIVE_EOF) {
      TRY(read_to_the_end());
      return std::optional<ArchiveEntry>();
    }
    const char* original = ::archive_entry_hardlink(header);
    return std::optional(
        ArchiveEntry{text_of(::archive_entry_pathname(header)),
                     original != nullptr ? 0 : ::archive_entry_mode(header),
                     ::archive_entry_size(header),
                     {::archive_entry_mtime(header), ::archive_entry_mtime_nsec(header)},
                     text_of(original != nullptr ? original : ::archive_entry_symlink(header))});
  }

  Result<> read_content(const BlockSink& take) override {
    while (true) {
      const void* bytes = nullptr;
      std::size_t size = 0;
      la_int64_t offset = 0;
      const int code = ::archive_read_data_block(tar.get(), &bytes, &size, &offset);
      TRY(check(code));
      if (code == ARCHIVE_EOF) return {};
      TRY(take(offset, {static_cast<const char*>(bytes), size}));
    }
  }
};

}  // namespace

Failure invalid_snapshot(std::string_view reason) {
  return fail(ErrorCode::invalid_snapshot, formatted("the snapshot cannot be used: {}", reason),
              "give a whole file that `sandtrap session export` wrote");
}

Result<std::unique_ptr<ArchiveReader>> ArchiveReader::open(int source) {
  auto state = std::make_unique<TarZstReader>(source);
  if (!state->decompressor || !state->tar) return fail_with_errno(ENOMEM, "open an archive");
  ::ZSTD_DCtx_setParameter(state->decompressor.get(), ZSTD_d_windowLogMax, kLargestWindow);
  const auto read = [](archive* /*tar*/, void* context, const void** bytes) -> la_ssize_t {
    auto& self = *static_cast<TarZstReader*>(context);
    const auto count = self.decompress();
    if (!count) self.source_state = Failure(count.error());
    *bytes = self.plain.data();
    return count ? static_cast<la_ssize_t>(*count) : -1;
  };
  TRY(state->check(::archive_read_support_format_tar(state->tar.get())));
  TRY(state->check(::archive_read_open(state->tar.get(), state.get(), nullptr, read, nullptr)));
  return std::unique_ptr<ArchiveReader>(std::move(state));
}

}  // namespace sandtrap
