// Git's encoding of a binary file in a patch. Files are streamed from their start.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "git/format.hpp"

namespace sandtrap {

using TextSink = std::function<Result<>(std::string_view)>;

/// The name that git gives a blob of this content, or all zeros for the file -1.
Result<std::string> blob_name(int file, git::Hash hash);

/// A "literal" hunk of the whole file, or of nothing for -1.
Result<> write_literal_hunk(int file, const TextSink& sink);

}  // namespace sandtrap
