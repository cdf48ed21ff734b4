#include <archive.h>
#include <archive_entry.h>
#include <zstd.h>

#include <ctime>

#include "session/snapshot/archive.hpp"

namespace sandtrap {
namespace {

constexpr std::size_t kWritePiece = 1U << 17U;

void describe_holes(archive_entry* header, int file, std::int64_t size) {
  if (::lseek(file, 0, SEEK_HOLE) >= size) return;
  for (off_t at = 0; (at = ::lseek(file, at, SEEK_DATA)) >= 0 && at < size;) {
    const off_t hole = std::clamp<off_t>(::lseek(file, at, SEEK_HOLE), at + 1, size);
    ::archive_entry_sparse_add_entry(header, at, hole - at);
    at = hole;
  }
  ::archive_entry_sparse_add_entry(header, size, 0);
}

struct TarZstWriter final : ArchiveWriter {
  int sink;
  Progress progress;
  std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> compressor{::ZSTD_createCCtx(),
                                                                     ::ZSTD_freeCCtx};
  std::string compressed = std::string(kWritePiece, '\0');
  std::string piece = std::string(kWritePiece, '\0');
  Result<> sink_state;
  std::unique_ptr<archive, int (*)(archive*)> tar{::archive_write_new(), ::archive_write_free};

  TarZstWriter(int fd, Progress on_progress) : sink(fd), progress(std::move(on_progress)) {}
  // Freeing `tar` would otherwise complete the archive.
  ~TarZstWriter() override { sink_state = fail_with_errno(ECANCELED, "write"); }

  Result<> compress(std::string_view bytes, ZSTD_EndDirective directive) {
    ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
    for (bool more = true; more;) {
      ZSTD_outBuffer output{compressed.data(), compressed.size(), 0};
      const std::size_t left = ::ZSTD_compressStream2(compressor.get(), &output, &input, directive);
      if (::ZSTD_isError(left) != 0) return fail(ErrorCode::io_error, ::ZSTD_getErrorName(left));
      TRY(sys::write_all(sink, {compressed.data(), output.pos}));
      more = directive == ZSTD_e_end ? left > 0 : input.pos < input.size;
    }
    return {};
  }

  [[nodiscard]] Result<> check(la_ssize_t returned) const {
    TRY(Result<>(sink_state));
    // It warns of a name that is not ASCII, and then writes its bytes as they are.
    if (returned >= ARCHIVE_WARN) return {};
    return fail(ErrorCode::io_error,
                formatted("cannot write the archive: {}", ::archive_error_string(tar.get())));
  }

  [[nodiscard]] Result<> begin(const ArchiveEntry& entry, int file) const {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> header(::archive_entry_new(),
                                                                          ::archive_entry_free);
    ::archive_entry_copy_pathname(header.get(), entry.path.c_str());
    ::archive_entry_set_mode(header.get(), entry.mode);
    ::archive_entry_set_size(header.get(), entry.size);
    ::archive_entry_set_mtime(header.get(), entry.modified.tv_sec, entry.modified.tv_nsec);
    if (S_ISLNK(entry.mode)) ::archive_entry_copy_symlink(header.get(), entry.link_target.c_str());
    if (entry.is_hard_link())
      ::archive_entry_copy_hardlink(header.get(), entry.link_target.c_str());
    if (file >= 0) describe_holes(header.get(), file, entry.size);
    return check(::archive_write_header(tar.get(), header.get()));
  }

  Result<> add(const ArchiveEntry& entry, int file) override {
    TRY(begin(entry, file));
    for (std::int64_t at = 0; file >= 0 && at < entry.size;) {
      const ssize_t count = TRY(checked(::pread(file, piece.data(), piece.size(), at), "read"));
      if (count == 0)
        return fail(ErrorCode::io_error, "it shrank while it was read",
                    "stop what writes it, and try again");
      TRY(check(::archive_write_data(tar.get(), piece.data(), static_cast<std::size_t>(count))));
      progress(Bytes{static_cast<std::uint64_t>(count)});
      at += count;
    }
    return {};
  }

  Result<> add_text(const std::string& path, std::string_view content) override {
    TRY(begin(
        {path, S_IFREG | 0644, static_cast<std::int64_t>(content.size()), {std::time(nullptr), 0}},
        -1));
    return check(::archive_write_data(tar.get(), content.data(), content.size()));
  }

  Result<> finish() override {
    TRY(check(::archive_write_close(tar.get())));
    return compress("", ZSTD_e_end);
  }
};

}  // namespace

Result<std::unique_ptr<ArchiveWriter>> ArchiveWriter::open(int sink, const Progress& progress) {
  auto state = std::make_unique<TarZstWriter>(sink, progress);
  if (!state->compressor || !state->tar) return fail_with_errno(ENOMEM, "start an archive");
  ::ZSTD_CCtx_setParameter(state->compressor.get(), ZSTD_c_checksumFlag, 1);
  const auto write = [](archive* /*tar*/, void* context, const void* bytes, std::size_t size) {
    auto& self = *static_cast<TarZstWriter*>(context);
    if (self.sink_state)
      self.sink_state = self.compress({static_cast<const char*>(bytes), size}, ZSTD_e_continue);
    return self.sink_state ? static_cast<la_ssize_t>(size) : -1;
  };
  archive* tar = state->tar.get();
  TRY(state->check(::archive_write_set_format_pax(tar)));
  TRY(state->check(::archive_write_open(tar, state.get(), nullptr, write, nullptr)));
  return std::unique_ptr<ArchiveWriter>(std::move(state));
}

}  // namespace sandtrap
