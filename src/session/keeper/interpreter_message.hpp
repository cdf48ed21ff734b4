// What a keeper and a warm interpreter say to each other. The runner's keeper.py is the other side,
// and the code that it runs can say anything in its place. Processes are as the sandbox sees them.
#pragma once

#include "inside/status.hpp"
#include "sys/message.hpp"

namespace sandtrap::python {

struct Call {
  static constexpr std::string_view kTag = "call";
  std::uint32_t id = 0;
  std::vector<sys::PassedFd> streams;  ///< The three standard ones, the request and the answer.
  SANDTRAP_FIELDS(id, streams)
};

struct Save {
  static constexpr std::string_view kTag = "save";
  std::int64_t room = 0;
  SANDTRAP_FIELDS(room)
};

struct Saved {
  static constexpr std::string_view kTag = "saved";
  SANDTRAP_FIELDS()
};

struct Started {
  static constexpr std::string_view kTag = "started";
  std::uint32_t call = 0;
  pid_t process = 0;
  SANDTRAP_FIELDS(call, process)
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
  static constexpr std::string_view kTag = "ended";
  std::uint32_t call = 0;
  End end;
  SANDTRAP_FIELDS(call, end)
};

/// A fork that ran a call.
struct Died {
  static constexpr std::string_view kTag = "died";
  pid_t process = 0;
  End end;
  SANDTRAP_FIELDS(process, end)
};

using Report = std::variant<Saved, Started, Ended, Died>;

}  // namespace sandtrap::python
