#include "tools/program.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <climits>
#include <csignal>

#include "base/json.hpp"
#include "policy/tool.hpp"
#include "sys/file.hpp"
#include "sys/memory_file.hpp"
#include "sys/process.hpp"

namespace sandtrap {
namespace {

/// A tool starts in /, so that is where a relative path begins.
bool is_out_of_reach(std::string_view path, const Caller& caller,
                     const UntrustedPlaces& untrusted) {
  // HostPath would fold a .. that follows a link.
  const auto root = sys::resolve(HostPath());
  const auto resolved = root ? sys::resolve_beneath(*root, path) : root;
  if (!resolved) {
    // A loop of links may be a sandbox's, and become a file later. Mere text never does.
    const auto is_no_name = [](std::string_view name) { return name.size() > NAME_MAX; };
    return path.size() >= PATH_MAX || std::ranges::any_of(split(path, '/'), is_no_name);
  }
  const auto sessions = caller.own_directory(OwnDirectory::state);
  return !untrusted.could_have_made(*resolved) && !(sessions && sessions->contains(resolved->path));
}

std::optional<std::string> mention_in_reach(std::string_view text, const Caller& caller,
                                            const UntrustedPlaces& untrusted) {
  for (std::string& path : paths_mentioned(text, caller.home.value_or(HostPath()).str())) {
    if (!is_out_of_reach(path, caller, untrusted)) return std::move(path);
  }
  return std::nullopt;
}

std::string trusted_entries(std::string_view list, const Caller& caller,
                            const UntrustedPlaces& untrusted) {
  auto entries = split(list, ':');
  std::erase_if(entries, [&](std::string_view entry) {
    return !entry.starts_with('/') || !is_out_of_reach(entry, caller, untrusted);
  });
  return join(entries, ":");
}

Result<HostPath> find_tool_program(const std::string& name, const Caller& caller,
                                   const UntrustedPlaces& untrusted) {
  const std::string search_path =
      trusted_entries(caller.environment.search_path(), caller, untrusted);
  for (const std::string_view directory : split(search_path, ':')) {
    HostPath program = HostPath(directory) / name;
    const auto file = sys::resolve(program);
    if (file && file->kind == Resolved::Kind::file && ::access(program.c_str(), X_OK) == 0)
      return program;
  }
  return fail(
      ErrorCode::invalid_path, formatted("there is no executable '{}'", name),
      "correct the tool's command; directories of PATH that a sandbox can write are not searched");
}

/// What follows the #! of a script.
std::string interpreter_line(const HostPath& program) {
  constexpr std::size_t kReadByKernel = 256;
  const auto file = sys::resolve(program);
  const std::string head =
      file ? sys::read_if_regular(AT_FDCWD, file->path.str(), kReadByKernel).value_or("") : "";
  return head.starts_with("#!") ? head.substr(2, head.find('\n') - 2) : "";
}

Result<> pin_tool_program(Strings& command, const Caller& caller,
                          const UntrustedPlaces& untrusted) {
  const HostPath program = TRY(find_tool_program(command.front(), caller, untrusted));
  command.front() = program.str();
  Strings words = command;
  words.push_back(interpreter_line(program));
  for (const std::string& word : words) {
    const std::string whole = word.starts_with('-') ? word.substr(word.find('=') + 1) : word;
    const auto path = is_out_of_reach(whole, caller, untrusted)
                          ? mention_in_reach(word, caller, untrusted)
                          : whole;
    if (!path) continue;
    return fail(ErrorCode::unsafe_path,
                formatted("{} lies where a sandboxed command could have written it", *path),
                "keep a tool's files outside the workspace and the writable mounts");
  }
  return {};
}

/// Such as PATH, PYTHONPATH, LD_LIBRARY_PATH and XDG_DATA_DIRS.
bool is_list_of_paths(std::string_view name, std::string_view value, const Caller& caller,
                      const UntrustedPlaces& untrusted) {
  const auto entries = split(value, ':');
  if (!name.ends_with("PATH")) {
    return entries.size() > 1 &&
           std::ranges::all_of(entries, [](auto entry) { return entry.starts_with('/'); });
  }
  // Without a slash it may be no path at all, unless it names something in the sandbox's reach.
  return value.find('/') != std::string_view::npos ||
         !std::ranges::all_of(
             entries, [&](auto entry) { return is_out_of_reach(entry, caller, untrusted); });
}

/// Nothing if the tool is better off without the variable.
std::optional<std::string> trusted_value(std::string_view name, std::string_view value,
                                         const Caller& caller, const UntrustedPlaces& untrusted) {
  if (name == "PWD") return std::nullopt;
  if (name == "HOME") {
    // Programs read its dot entries, which a sandbox does not get even if home is its workspace.
    if (!is_out_of_reach(formatted("{}/.config", value), caller, untrusted)) return std::nullopt;
    return std::string(value);
  }
  const bool is_list = is_list_of_paths(name, value, caller, untrusted);
  const std::string kept = is_list ? trusted_entries(value, caller, untrusted) : std::string(value);
  if ((is_list && kept.empty()) || mention_in_reach(kept, caller, untrusted)) return std::nullopt;
  return kept;
}

/// In the tool's process.
Result<> become_tool(const Tool& tool, const Strings& environment, std::array<int, 3> streams,
                     pid_t parent) {
  TRY(checked(::prctl(PR_SET_PDEATHSIG, SIGKILL), "tie the tool's life to sandtrap's"));
  if (::getppid() != parent) return fail_with_errno(ESRCH, "reach sandtrap");
  TRY(checked(::setsid(), "start a session"));
  TRY(checked(::chdir("/"), "leave the current directory"));
  int number = STDIN_FILENO;
  for (const int stream : streams) TRY(checked(::dup2(stream, number++), "set up a stream"));
  TRY(sys::close_all_but({}));
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::execve(tool.command.front().c_str(), sys::as_c_array(tool.command).data(),
           sys::as_c_array(environment).data());
  return fail_with_errno(errno, "run " + tool.command.front());
}

/// False once there is nothing more for now.
bool collect_from(Fd& pipe, std::string& bytes) {
  std::array<char, 65536> piece;
  const ssize_t count = ::read(pipe.get(), piece.data(), piece.size());
  if (count > 0) bytes.append(piece.data(), static_cast<std::size_t>(count));
  if (count == 0) pipe.close();
  return count > 0;
}

class RunningProgram final : public PendingCall {
 public:
  RunningProgram(sys::Child process, Fd output, Fd errors)
      : process_(std::move(process)), output_(std::move(output)), errors_(std::move(errors)) {}
  RunningProgram(const RunningProgram&) = delete;
  RunningProgram& operator=(const RunningProgram&) = delete;
  RunningProgram(RunningProgram&&) = delete;
  RunningProgram& operator=(RunningProgram&&) = delete;
  ~RunningProgram() override { end_group(); }

  void watch(sys::Poller& poller) override {
    poller.when_readable(output_.get(), [this] { collect_from(output_, said_); });
    poller.when_readable(errors_.get(), [this] { collect_complaint(); });
    poller.when_readable(process_.pidfd(), [this] { has_exited_ = true; });
  }

  std::optional<ToolReply> take_reply() override {
    while (has_exited_ && said_.size() <= kLargestToolMessage && collect_from(output_, said_)) {
    }
    if (said_.size() > kLargestToolMessage) return failure("wrote more than 1M");
    if (!has_exited_) return std::nullopt;
    end_group();
    collect_complaint();
    const auto end = process_.reap();
    if (!end || WIFSIGNALED(end->wait_status)) return failure("was killed");
    if (end->wait_status != 0)
      return failure(formatted("exited with status {}", WEXITSTATUS(end->wait_status)));
    auto output = read_json(trim(said_).empty() ? "null" : std::string_view(said_));
    return output ? ToolReply{std::move(*output)}
                  : failure("wrote something that is " + output.error().message);
  }

 private:
  void collect_complaint() {
    constexpr std::size_t kKept = 500;
    collect_from(errors_, complaint_);
    complaint_.erase(0, complaint_.size() - std::min(complaint_.size(), kKept));
  }

  /// Until its leader is reaped, the group's number cannot pass to another.
  void end_group() const {
    if (process_.pidfd() >= 0) ::killpg(process_.pid(), SIGKILL);
  }

  [[nodiscard]] ToolReply failure(std::string_view what) const {
    return {{},
            ToolFault::internal_error,
            formatted("the tool {}", what),
            std::string(split(trim(complaint_), '\n').back())};
  }

  sys::Child process_;
  Fd output_;
  Fd errors_;
  std::string said_;
  std::string complaint_;
  bool has_exited_ = false;
};

}  // namespace

Result<> pin_tool_programs(std::vector<Tool>& tools, const Caller& caller,
                           const UntrustedPlaces& untrusted) {
  for (Tool& tool : tools) {
    auto pinned = pin_tool_program(tool.command, caller, untrusted);
    if (!pinned) return within("the tool " + tool.name, pinned.error());
  }
  return {};
}

Strings environment_for_tools(const Caller& caller, const UntrustedPlaces& untrusted) {
  Strings environment;
  for (const auto& [name, value] : caller.environment.variables()) {
    if (const auto kept = trusted_value(name, value, caller, untrusted))
      environment.push_back(formatted("{}={}", name, *kept));
  }
  return environment;
}

Result<std::unique_ptr<PendingCall>> start_tool_program(const Tool& tool, const Value& input,
                                                        const Strings& environment) {
  const Fd question = TRY(sys::make_memory_file(to_json(input)));
  sys::Pipe output = TRY(sys::make_pipe());
  sys::Pipe errors = TRY(sys::make_pipe());
  TRY(sys::set_nonblocking(output.read_end.get()));
  TRY(sys::set_nonblocking(errors.read_end.get()));
  const pid_t parent = ::getpid();
  sys::Child process = TRY(sys::Child::start(0, [&] {
    const auto failed =
        become_tool(tool, environment,
                    {question.get(), output.write_end.get(), errors.write_end.get()}, parent);
    std::ignore = sys::write_all(STDERR_FILENO, failed.error().message);
    return 126;
  }));
  return std::unique_ptr<PendingCall>(std::make_unique<RunningProgram>(
      std::move(process), std::move(output.read_end), std::move(errors.read_end)));
}

}  // namespace sandtrap
