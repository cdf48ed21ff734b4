#include "supervise/streams/input.hpp"

#include <sched.h>
#include <sys/ioctl.h>

#include "supervise/streams/relay.hpp"
#include "sys/file.hpp"
#include "sys/mount.hpp"
#include "sys/process.hpp"

namespace sandtrap {
namespace {

class FileView : public Input {
 public:
  FileView(Fd view, off_t start) : view_(std::move(view)), start_(start) {}

  [[nodiscard]] int fd() const override { return view_.get(); }

  Result<> finish() override {
    // The caller may have read on, beside a command that read nothing.
    if (const off_t end = ::lseek(fd(), 0, SEEK_CUR); end != start_)
      ::lseek(STDIN_FILENO, end, SEEK_SET);
    return {};
  }

 private:
  Fd view_;
  off_t start_;
};

class RelayedInput : public Input {
 public:
  RelayedInput(Fd source, sys::Pipe pipe)
      : relay_(std::move(source), std::move(pipe.write_end), std::nullopt),
        read_end_(std::move(pipe.read_end)) {}

  [[nodiscard]] int fd() const override { return read_end_.get(); }
  void watch(sys::Poller& poller) override { relay_.watch(poller); }

  Result<> finish() override {
    if (int backlog = 0; ::ioctl(fd(), FIONREAD, &backlog) == 0)
      ::lseek(STDIN_FILENO, -(backlog + static_cast<off_t>(relay_.pending())), SEEK_CUR);
    relay_.abandon();
    if (const auto reason = relay_.error())
      return fail_with_errno(*reason, "pass on standard input", ErrorCode::io_error);
    return {};
  }

 private:
  Relay relay_;
  Fd read_end_;
};

/// In a child, since making a mount takes namespaces of one's own.
Result<Fd> open_input_read_only(const std::string& path) {
  // In a user namespace, root would lose its right to other users' files.
  if (::unshare(CLONE_NEWNS) != 0)
    TRY(checked(::unshare(CLONE_NEWUSER | CLONE_NEWNS), "create namespaces"));
  const Fd place = TRY(sys::open_without_links(AT_FDCWD, path, O_PATH));
  if (!sys::same_file(TRY(sys::status_of(place.get())), TRY(sys::status_of(STDIN_FILENO)))) {
    return fail_with_errno(ESTALE, "open " + path);
  }
  const Fd mount = TRY(sys::restricted_clone(place.get(), {}));
  return sys::open_at(AT_FDCWD, sys::path_through_proc(mount.get()), O_RDONLY);
}

}  // namespace

Result<std::unique_ptr<Input>> view_input_file() {
  const std::string path = TRY(sys::read_link(AT_FDCWD, sys::path_through_proc(STDIN_FILENO)));
  Fd view;
  TRY(sys::run_in_shared_child([&]() -> Result<> {
    view = TRY(open_input_read_only(path));
    return {};
  }));
  const off_t offset = TRY(checked(::lseek(STDIN_FILENO, 0, SEEK_CUR), "seek in {}", path));
  TRY(checked(::lseek(view.get(), offset, SEEK_SET), "seek in {}", path));
  return std::make_unique<FileView>(std::move(view), offset);
}

Result<std::unique_ptr<Input>> relay_input(sys::Pipe pipe) {
  TRY(sys::set_nonblocking(pipe.write_end.get()));
  return std::make_unique<RelayedInput>(TRY(sys::duplicate(STDIN_FILENO)), std::move(pipe));
}

}  // namespace sandtrap
