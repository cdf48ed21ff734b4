#include "supervise/streams/relay.hpp"

#include <sys/ioctl.h>

#include <climits>

#include "sys/signals.hpp"

namespace sandtrap {
namespace {

constexpr std::size_t kChunk = 65536;

/// The caller's descriptors are shared, so they cannot be made non-blocking. Polling is not enough
/// for them, since another program can be first.
bool may_wait(const Fd& end) {
  const auto status = sys::status_of(end.get());
  return !status || (!S_ISREG(status->st_mode) && (::fcntl(end.get(), F_GETFL) & O_NONBLOCK) == 0);
}

ssize_t promptly(bool might_wait, const std::function<ssize_t()>& transfer) {
  return might_wait ? sys::without_long_wait(transfer) : transfer();
}

bool is_pipe(const Fd& end) { return ::fcntl(end.get(), F_GETPIPE_SZ) > 0; }

/// Cut after a newline or a NUL if it must be cut, so that the records of several writers to one
/// pipe stay whole.
std::string_view first_piece(std::string_view bytes, std::size_t largest) {
  if (bytes.size() <= largest) return bytes;
  const std::size_t record_end = bytes.find_last_of(std::string_view("\n\0", 2), largest - 1);
  return bytes.substr(0, record_end == std::string_view::npos ? largest : record_end + 1);
}

bool is_passing(int errno_value) { return errno_value == EAGAIN || errno_value == EINTR; }

}  // namespace

Relay::Relay(Fd source, Fd sink, Limit<Bytes> limit)
    : source_(std::move(source)),
      sink_(std::move(sink)),
      source_may_wait_(may_wait(source_)),
      sink_may_wait_(sink_ && may_wait(sink_)),
      sink_is_pipe_(sink_ && is_pipe(sink_)),
      may_splice_(sink_is_pipe_ && !limit && is_pipe(source_)),
      cap_(limit) {}

void Relay::watch(sys::Poller& poller) {
  if (sink_ && pending() > 0) {
    poller.when_writable(sink_.get(), [this] { write_some(); });
  } else if (sink_ && awaits_room_) {
    poller.when_writable(sink_.get(), [this] { awaits_room_ = false; });
  } else if (source_ && left_to_drain_) {
    poller.at(Clock::now(), [this] { drain_some(); });
  } else if (source_) {
    poller.when_readable(source_.get(), [this] { read_some(); });
    // Some writers, as `tail -f` does, watch for their reader to leave.
    if (sink_is_pipe_) poller.when_hung_up(sink_.get(), [this] { abandon(); });
  }
}

void Relay::flush() {
  constexpr int kMostPieces = 64;
  for (int piece = 0; piece < kMostPieces; ++piece) {
    if (pending() == 0 && source_ && sys::is_readable(source_.get())) read_some();
    if (pending() == 0) return;
    write_some();
  }
}

void Relay::drain() {
  // A pty holds less than this, and does not say how much.
  constexpr int kMostInPty = 1 << 18;
  const int capacity = ::fcntl(source_.get(), F_GETPIPE_SZ);
  left_to_drain_ = static_cast<std::size_t>(capacity > 0 ? capacity : kMostInPty) + 1;
}

void Relay::drain_some() {
  if (left_to_drain_ > 0) {
    const Result<bool> has_more = sys::check_readable(source_.get());
    if (has_more.value_or(false)) return read_some();
    if (!has_more) error_ = has_more.error().errno_value;
  }
  unfinished_ = sys::duplicate(source_.get()).value_or(Fd());
  end_of_source();
}

/// Not for small amounts: each would take up a whole page of the sink, which would then hold less
/// than its reader may count on.
bool Relay::splice_bulk() {
  int waiting = 0;
  if (!may_splice_ || rewrite_ || ::ioctl(source_.get(), FIONREAD, &waiting) != 0 ||
      waiting < PIPE_BUF)
    return false;
  const ssize_t count =
      ::splice(source_.get(), nullptr, sink_.get(), nullptr, INT_MAX, SPLICE_F_NONBLOCK);
  if (count > 0) {
    count_as_drained(static_cast<std::size_t>(count));
    growth_.count({source_.get(), sink_.get()}, static_cast<std::size_t>(count));
  }
  awaits_room_ = count < 0 && errno == EAGAIN;
  // A write will meet any other failure too.
  return count > 0 || awaits_room_;
}

void Relay::count_as_drained(std::size_t count) {
  if (left_to_drain_) *left_to_drain_ -= std::min(*left_to_drain_, count);
}

void Relay::read_some() {
  if (!source_ || splice_bulk()) return;
  chunk_.resize(kChunk);
  const ssize_t count = promptly(
      source_may_wait_, [&] { return ::read(source_.get(), chunk_.data(), chunk_.size()); });
  if (count < 0 && is_passing(errno)) return;
  if (count <= 0) {
    // EIO is how a pty ends.
    if (count < 0 && errno != EIO) error_ = errno;
    end_of_source();
    return;
  }
  chunk_.resize(static_cast<std::size_t>(count));
  count_as_drained(chunk_.size());
  if (rewrite_) rewrite_(chunk_);
  cap_.feed(chunk_, pending_);
}

void Relay::write_some() {
  if (!sink_) return;
  // A pipe or a socket that polls as writable takes PIPE_BUF at once.
  const std::string_view piece =
      first_piece(std::string_view(pending_).substr(written_), sink_may_wait_ ? PIPE_BUF : kChunk);
  const ssize_t count =
      promptly(sink_may_wait_, [&] { return ::write(sink_.get(), piece.data(), piece.size()); });
  if (count < 0) {
    if (is_passing(errno)) return;
    if (errno != EPIPE && errno != ECONNRESET) error_ = errno;
    // Closing the source passes the refusal on: the writer gets its SIGPIPE.
    abandon();
    return;
  }
  if (observe_) observe_(piece.substr(0, static_cast<std::size_t>(count)));
  written_ += static_cast<std::size_t>(count);
  if (pending() > 0) return;
  pending_.clear();
  written_ = 0;
  if (!source_) sink_.close();
}

void Relay::end_of_source() {
  if (!source_) return;
  source_.close();
  cap_.finish(pending_);
  if (pending() == 0) sink_.close();
}

void Relay::abandon() {
  end_of_source();
  sink_.close();
}

}  // namespace sandtrap
