#include "app/result_file.hpp"

#include <cstdio>

#include "sys/file.hpp"
#include "sys/random.hpp"

namespace sandtrap {
namespace {

Failure unwritable(const HostPath& path, int errno_value, ErrorCode code) {
  Failure failure = fail_with_errno(errno_value, formatted("write the result to {}", path), code);
  failure.value().hint = "give --result a file in a directory that you can write";
  return failure;
}

bool names_a_descriptor(const Resolved& target) {
  return std::ranges::any_of(target.links,
                             [](const Link& link) { return HostPath("/proc").contains(link.at); });
}

}  // namespace

Result<ResultFile> ResultFile::open(const HostPath& path, const UntrustedPlaces& untrusted) {
  const Resolved target = TRY(sys::resolve(path));
  TRY(untrusted.refuse_escape(target));
  const auto refuse = [&](int reason) { return unwritable(path, reason, ErrorCode::invalid_path); };
  if (target.kind == Resolved::Kind::blocked) return refuse(EACCES);
  if (target.is_directory()) return refuse(EISDIR);

  if (names_a_descriptor(target)) {
    auto stream = sys::open_at(AT_FDCWD, path.str(), O_WRONLY | O_APPEND);
    if (!stream) return refuse(stream.error().errno_value);
    return ResultFile(path, Fd(), std::move(*stream));
  }
  auto directory =
      sys::open_without_links(AT_FDCWD, target.path.parent().str(), O_PATH | O_DIRECTORY);
  if (!directory) return refuse(directory.error().errno_value);
  // A FIFO that a sandbox could have planted would keep us waiting for ever.
  const bool is_special =
      target.exists() && !S_ISREG(target.mode) && !untrusted.contain(target.path);
  if (!is_special && ::faccessat(directory->get(), ".", W_OK, 0) == 0) {
    return ResultFile(target.path, std::move(*directory), Fd());
  }
  if (!target.exists()) return refuse(errno);
  auto stream = sys::open_at(directory->get(), target.path.name(), O_WRONLY | O_TRUNC | O_NOFOLLOW);
  if (!stream) return refuse(stream.error().errno_value);
  return ResultFile(path, Fd(), std::move(*stream));
}

Result<> ResultFile::replace_with(std::string_view content) const {
  const std::string temporary = ".sandtrap-" + TRY(sys::random_hex(16));
  const int directory = directory_.get();
  Result<> done = sys::create_file(directory, temporary, content, DEFFILEMODE);
  if (done && ::renameat(directory, temporary.c_str(), directory, path_.name().c_str()) != 0) {
    done = fail_with_errno(errno, "rename");
  }
  if (!done) ::unlinkat(directory, temporary.c_str(), 0);
  return done;
}

Result<> ResultFile::write(std::string_view content) const {
  const auto written = stream_ ? sys::write_all(stream_.get(), content) : replace_with(content);
  if (!written) return unwritable(path_, written.error().errno_value, ErrorCode::io_error);
  return {};
}

}  // namespace sandtrap
