#include <csignal>

#include "inside/messages.hpp"
#include "support.hpp"

namespace sandtrap {
namespace {

struct Connection {
  std::pair<sys::Channel, sys::Channel> ends = value_of(sys::Channel::make_pair());
  sys::Channel& init = ends.first;
  sys::Channel& supervisor = ends.second;

  template <typename Message>
  [[nodiscard]] Result<Message> next() const {
    return sys::expect<Message>(supervisor, "init");
  }

  template <typename Message>
  [[nodiscard]] Message passed(const Message& message) const {
    value_of(sys::send(init, message));
    return value_of(next<Message>());
  }

  template <typename Message>
  [[nodiscard]] int errno_of(std::string_view packet) const {
    value_of(init.send(packet));
    return error_of(next<Message>()).errno_value;
  }
};

TEST_CASE_FIXTURE(Connection, "a message is its tag and its values, each after its length") {
  value_of(sys::send(init, Request{Request::Kind::signal_all, SIGTERM}));
  CHECK(value_of(supervisor.receive()).value().bytes == "7:request1:32:15");
}

TEST_CASE_FIXTURE(Connection, "an error comes whole in place of the expected message") {
  const std::string endless(2 * sys::Channel::kLargestPacket, 'x');
  for (const std::string& message : {std::string("two\nlines\0", 10), endless}) {
    const Error sent{ErrorCode::unsafe_path, message, "", ELOOP, "/a b"};
    value_of(sys::send(init, sys::Failed{sent}));
    const Error received = error_of(next<Request>());
    CHECK((received.fields() == sent.fields()));
  }
}

TEST_CASE_FIXTURE(Connection, "lists, maps, paths and missing values arrive as they were") {
  Order sent;
  sent.command = {{"echo", "", "1:a"}, {{"A", "b=c"}, {"EMPTY", ""}}, SandboxPath("/a b")};
  sent.command.limits.timeout = std::chrono::seconds(3);
  sent.ignored_signals = {SIGHUP};
  const Order received = passed(sent);
  CHECK(received.command.words == sent.command.words);
  CHECK(received.command.environment == sent.command.environment);
  CHECK(received.command.directory == sent.command.directory);
  CHECK(received.command.limits.timeout == sent.command.limits.timeout);
  CHECK_FALSE(received.command.limits.cpu_time.has_value());
  CHECK(received.ignored_signals == sent.ignored_signals);
}

TEST_CASE_FIXTURE(Connection, "a descriptor keeps its place, and will not survive an exec") {
  const sys::Pipe pipe = value_of(sys::make_pipe());
  const report::Ready ready = passed(report::Ready{.proc = pipe.read_end.get()});
  CHECK(ready.scratch.get() == -1);
  CHECK(sys::same_file(value_of(sys::status_of(ready.proc.get())),
                       value_of(sys::status_of(pipe.read_end.get()))));
  CHECK(::fcntl(ready.proc.get(), F_GETFD) == FD_CLOEXEC);
}

TEST_CASE_FIXTURE(Connection, "the last report outlives a peer that left a request unread") {
  value_of(sys::send(supervisor, Request{Request::Kind::park}));
  value_of(sys::send(init, report::Ended{3, {}}));
  init.close();
  CHECK(value_of(next<report::Ended>()).wait_status == 3);
  CHECK(error_of(next<report::Ended>()).errno_value == ESRCH);
}

TEST_CASE_FIXTURE(Connection, "values that a later version adds to a message are ignored") {
  value_of(init.send("7:request1:32:155:extra"));
  CHECK(value_of(next<Request>()).signal == SIGTERM);
}

TEST_CASE_FIXTURE(Connection, "a malformed packet is an error") {
  for (const char* packet :
       {"request", "7:request", "7:request1:3", "7:request1:33:15", "7:request1:31:x",
        "7:request1:92:15", "7:request2:-12:15", "7:request1:311:99999999999", "5:other1:32:15",
        "99999999999999999999999:request", "memfd"}) {
    CAPTURE(packet);
    CHECK(errno_of<Request>(packet) == EBADMSG);
  }
  CHECK(errno_of<report::FilterLoaded>("6:filter1:1") == EBADMSG);
  CHECK(errno_of<report::Ended>("5:ended1:03:abc") == EBADMSG);
  CHECK(errno_of<Order>("3:run13:1000000000000") == EBADMSG);
}

}  // namespace
}  // namespace sandtrap
