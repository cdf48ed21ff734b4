#pragma once

#include "supervise/streams/input.hpp"

namespace sandtrap {

/// Shows the head of the pipe that is standard input in `image`, and takes from the former only
/// what the command has read there. A relay would swallow what the command leaves unread.
Result<std::unique_ptr<Input>> mirror_input_pipe(sys::Pipe image);

}  // namespace sandtrap
