// What a keeper and a warm interpreter say to each other. The runner's keeper.py is the other side,
// and the code that it runs can say anything in its place. Processes are as the sandbox sees them.
#pragma once

#include "inside/status.hpp"
#include "sys/message.hpp"

namespace sandtrap::python {

struct Call {
  std::uint32_t id = 0;
  std::vector<sys::PassedFd> streams;  ///< The three standard ones, the request and the answer.
  SANDTRAP_MESSAGE("call", id, streams)
};

struct Save {
  std::int64_t room = 0;
  SANDTRAP_MESSAGE("save", room)
};

struct Saved {
  SANDTRAP_MESSAGE("saved")
};

struct Started {
  std::uint32_t call = 0;
  pid_t process = 0;
  SANDTRAP_MESSAGE("started", call, process)
};

struct End {
  std::uint16_t wait_status = 0;
  std::int64_t cpu_nanoseconds = 0;
  std::int64_t peak_bytes = 0;
  SANDTRAP_FIELDS(wait_status, cpu_nanoseconds, peak_bytes)

  [[nodiscard]] Usage usage() const {
    return {{},
            Duration(std::max<std::int64_t>(cpu_nanoseconds, 0)),
            Bytes{static_cast<std::uint64_t>(std::max<std::int64_t>(peak_bytes, 0))}};
  }
};

struct Ended {
  std::uint32_t call = 0;
  End end;
  SANDTRAP_MESSAGE("ended", call, end)
};

/// A fork that ran a call.
struct Died {
  pid_t process = 0;
  End end;
  SANDTRAP_MESSAGE("died", process, end)
};

using Report = std::variant<Saved, Started, Ended, Died>;

}  // namespace sandtrap::python
