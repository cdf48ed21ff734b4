#include "network/worker_messages.hpp"

#include "base/encoding.hpp"
#include "base/overloaded.hpp"
#include "base/text.hpp"

namespace sandtrap {

// A packet is a kind and two texts, with a NUL between them.
Result<> send(const sys::Channel& owner, const WorkerMessage& message) {
  const Strings fields = std::visit(Overloaded{
                                        [](const WorkerReady&) {
                                          return Strings{"ready", "", ""};
                                        },
                                        [](const NetworkRefusal& refusal) {
                                          return Strings{"refusal", refusal.target, refusal.hint};
                                        },
                                        [](const Error& error) {
                                          return Strings{"error", error.message, error.hint};
                                        },
                                    },
                                    message);
  return owner.send(join(fields, std::string_view("\0", 1)));
}

Result<std::optional<WorkerMessage>> receive_from_worker(const sys::Channel& worker) {
  using Received = std::optional<WorkerMessage>;
  const auto packet = TRY(worker.receive());
  if (!packet) return Received();
  if (const auto fields = split(packet->bytes, '\0'); fields.size() == 3) {
    // A worker reads hostile input, so it is trusted no further than the sandbox.
    const std::string text = printable(fields[1]);
    const std::string hint = printable(fields[2]);
    if (fields[0] == "ready") return Received(WorkerReady{});
    if (fields[0] == "refusal") return Received(NetworkRefusal{text, hint});
    if (fields[0] == "error") return Received(Error{ErrorCode::setup_failed, text, hint});
  }
  return fail_with_errno(EBADMSG, "understand the network broker");
}

}  // namespace sandtrap
