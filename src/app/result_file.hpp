#pragma once

#include <string>
#include <string_view>

#include "base/path.hpp"
#include "host/untrusted.hpp"
#include "sys/fd.hpp"

namespace sandtrap {

/// Where --result goes. The place is fixed before the command starts, so that a bad path stops the
/// run and the command cannot redirect the write.
class ResultFile {
 public:
  static Result<ResultFile> open(const HostPath& path, const UntrustedPlaces& untrusted);

  Result<> write(std::string_view content) const;

 private:
  ResultFile(HostPath path, Fd directory, Fd stream)
      : path_(std::move(path)), directory_(std::move(directory)), stream_(std::move(stream)) {}

  [[nodiscard]] Result<> replace_with(std::string_view content) const;

  HostPath path_;
  Fd directory_;  ///< For a file that is replaced in one step;
  Fd stream_;     ///< or else what is written as it is, such as /dev/fd/3.
};

}  // namespace sandtrap
