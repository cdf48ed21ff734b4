#pragma once

#include <functional>
#include <string_view>

#include "base/path.hpp"
#include "survey/untrusted.hpp"
#include "sys/fd.hpp"

namespace sandtrap {

/// A host file that the caller named for sandtrap to write. The place is fixed on opening, so that
/// a bad path stops the work early and no sandbox can redirect the write.
class OutputFile {
 public:
  /// `what` is for messages, such as "the result".
  static Result<OutputFile> open(const HostPath& path, const UntrustedPlaces& untrusted,
                                 std::string_view what);

  /// A regular file is replaced in one step, and only if `fill` succeeds.
  Result<> write(const std::function<Result<>(int fd)>& fill, mode_t mode = DEFFILEMODE) const;

 private:
  OutputFile(HostPath path, std::string_view what, Fd directory, Fd stream)
      : path_(std::move(path)),
        what_(what),
        directory_(std::move(directory)),
        stream_(std::move(stream)) {}

  HostPath path_;
  std::string_view what_;
  Fd directory_;  ///< For a file that is replaced;
  Fd stream_;     ///< or else what is written as it is, such as /dev/fd/3.
};

}  // namespace sandtrap
