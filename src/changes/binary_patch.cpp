#include "changes/binary_patch.hpp"

#include <sha1.h>
#include <sha2.h>
#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <memory>

#include "sys/file.hpp"

namespace sandtrap {
namespace {

constexpr std::size_t kBytesPerLine = 52;

const std::uint8_t* as_octets(std::string_view bytes) {
  return reinterpret_cast<const std::uint8_t*>(bytes.data());
}

Result<> read_from_start(int file, const TextSink& take) {
  TRY(checked(::lseek(file, 0, SEEK_SET), "seek"));
  return sys::read_in_pieces(file, take);
}

/// A letter for the length, then base 85.
std::string encoded_line(std::string_view bytes) {
  constexpr std::string_view kLengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  constexpr std::string_view kDigits =
      "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
  std::string line(1, kLengths[bytes.size() - 1]);
  for (std::size_t at = 0; at < bytes.size(); at += 4) {
    std::uint32_t group = 0;
    for (std::size_t i = at; i < at + 4; ++i) {
      group = group << 8U | (i < bytes.size() ? static_cast<unsigned char>(bytes[i]) : 0U);
    }
    std::array<char, 5> digits{};
    for (std::size_t i = digits.size(); i-- > 0; group /= 85) digits.at(i) = kDigits[group % 85];
    line.append(digits.data(), digits.size());
  }
  return line + '\n';
}

class LiteralWriter {
 public:
  LiteralWriter(z_stream& stream, const TextSink& sink) : stream_(stream), sink_(sink) {}

  Result<> feed(std::string_view bytes, int flush) {
    stream_.next_in = as_octets(bytes);
    stream_.avail_in = static_cast<uInt>(bytes.size());
    std::array<char, 16384> out{};
    for (bool more = true; more; more = stream_.avail_out == 0) {
      stream_.next_out = reinterpret_cast<Bytef*>(out.data());
      stream_.avail_out = out.size();
      ::deflate(&stream_, flush);
      pending_.append(out.data(), out.size() - stream_.avail_out);
    }
    std::string lines;
    std::string_view rest = pending_;
    while (rest.size() >= kBytesPerLine || (flush == Z_FINISH && !rest.empty())) {
      lines += encoded_line(rest.substr(0, kBytesPerLine));
      rest.remove_prefix(std::min(rest.size(), kBytesPerLine));
    }
    pending_.erase(0, pending_.size() - rest.size());
    return sink_(lines);
  }

 private:
  z_stream& stream_;
  const TextSink& sink_;
  std::string pending_;
};

template <typename State>
Result<std::string> hash_as_blob(int file, void (*begin)(State*),
                                 void (*update)(State*, const std::uint8_t*, std::size_t),
                                 char* (*end)(State*, char*)) {
  State state{};
  begin(&state);
  const TextSink add = [&](std::string_view bytes) {
    update(&state, as_octets(bytes), bytes.size());
    return Result<>();
  };
  TRY(add(formatted("blob {}{}", TRY(sys::status_of(file)).st_size, '\0')));
  TRY(read_from_start(file, add));
  std::array<char, SHA256_DIGEST_STRING_LENGTH> name{};
  return std::string(end(&state, name.data()));
}

}  // namespace

Result<std::string> blob_name(int file, git::Hash hash) {
  if (file < 0) return std::string(2 * git::size_of(hash), '0');
  return hash == git::Hash::sha1 ? hash_as_blob(file, ::SHA1Init, ::SHA1Update, ::SHA1End)
                                 : hash_as_blob(file, ::SHA256Init, ::SHA256Update, ::SHA256End);
}

Result<> write_literal_hunk(int file, const TextSink& sink) {
  z_stream stream{};
  if (deflateInit(&stream, Z_BEST_SPEED) != Z_OK) return fail_with_errno(ENOMEM, "compress");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> end(&stream, ::deflateEnd);
  LiteralWriter writer(stream, sink);
  TRY(sink(formatted("literal {}\n", file < 0 ? 0 : TRY(sys::status_of(file)).st_size)));
  if (file >= 0) {
    TRY(read_from_start(file,
                        [&](std::string_view bytes) { return writer.feed(bytes, Z_NO_FLUSH); }));
  }
  TRY(writer.feed("", Z_FINISH));
  return sink("\n");
}

}  // namespace sandtrap
