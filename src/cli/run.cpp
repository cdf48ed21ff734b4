#include "app/run.hpp"

#include <csignal>
#include <memory>

#include "app/documents.hpp"
#include "app/hints.hpp"
#include "app/output_file.hpp"
#include "app/session_run.hpp"
#include "app/sessions.hpp"
#include "base/json.hpp"
#include "cli/arguments.hpp"
#include "cli/console.hpp"
#include "cli/plan_text.hpp"
#include "cli/policy_flags.hpp"
#include "cli/verbs.hpp"
#include "sys/signals.hpp"

namespace sandtrap {
namespace {

constexpr Flag kSession{"--session", "SESSION",
                        "Run in this session, which is created on first use", "-s"};
constexpr Flag kJson{"--json", "", "Capture the output and print the result as one JSON object"};
constexpr Flag kResult{"--result", "FILE", "Write the result to FILE and leave the streams alone"};
constexpr Flag kDryRun{"--dry-run", "", "Print the plan and run nothing"};
constexpr Flag kQuiet{"--quiet", "", "Print no notices or hints, only errors", "-q"};
constexpr Flag kVerbose{"--verbose", "", "Print the plan and the usage on standard error", "-v"};

constexpr std::string_view kDetails =
    R"(Run COMMAND in a sandbox; with none, on a terminal, run a shell. The command sees the
system, the toolchains on PATH and the current project. It has no network, and its
writes to the project wait for `sandtrap diff` and `sandtrap apply`.

Exit status: the command's; 128+N after signal N; 124 on a timeout; 137 if another limit
ended it; 125 if sandtrap failed; 126 if COMMAND cannot be run; 127 if it is not found.)";

class RunVerb {
 public:
  explicit RunVerb(Arguments arguments) : arguments_(std::move(arguments)) {}

  int execute() {
    Outcome outcome;
    if (auto prepared = prepare(); !prepared) {
      outcome.error = prepared.error();
    } else if (arguments_.has(kDryRun)) {
      const Value document = plan_document(*plan());
      return print_and_finish(arguments_.has(kJson) ? to_json(document) : plan_as_text(document));
    } else {
      announce();
      outcome = in_session_ ? in_session_->execute() : execute_run(*single_);
    }
    report(outcome);
    const int status = outcome.status();
    single_.reset();
    pass_on_interrupt(outcome);
    return status;
  }

 private:
  Result<> prepare() {
    const Caller caller = TRY(identify_caller());
    auto planned = plan_run(caller);
    if (const auto* result = arguments_.last(kResult);
        result != nullptr && !arguments_.has(kDryRun)) {
      auto file = OutputFile::open(
          caller.directory / result->operands.front(),
          single_ ? single_->facts.untrusted
                  : TRY(untrusted_places(caller, in_session_ ? &in_session_->session : nullptr)),
          "the result");
      if (planned || file) result_file_.emplace(TRY(std::move(file)));
    }
    return planned;
  }

  Result<> plan_run(const Caller& caller) {
    if (arguments_.error) return Failure(*arguments_.error);
    const Invocation invocation{arguments_.words, arguments_.has(kJson)};
    if (invocation.command.empty() && !arguments_.has(kDryRun) &&
        (invocation.captures_output || ::isatty(STDIN_FILENO) != 1)) {
      return fail(ErrorCode::usage, "no command given, and no terminal to run a shell on",
                  "name one, as in: sandtrap run -- python3 script.py");
    }
    const PolicyRequest request = policy_request(arguments_);
    const auto* session = arguments_.last(kSession);
    if (session == nullptr) {
      single_ = std::make_unique<PreparedRun>(TRY(prepare_run(caller, request, invocation)));
    } else if (arguments_.has(kDryRun)) {
      sketch_ = TRY(sketch_session_run(caller, session->operands.front(), request, invocation));
    } else {
      in_session_.emplace(
          TRY(SessionRun::prepare(caller, session->operands.front(), request, invocation)));
    }
    return {};
  }

  /// Null if the run failed before it had one.
  [[nodiscard]] const Plan* plan() const {
    if (single_) return &single_->plan;
    if (in_session_) return &in_session_->plan;
    return sketch_ ? &sketch_->plan : nullptr;
  }

  [[nodiscard]] bool may_advise() const { return !arguments_.has(kQuiet) && stderr_is_terminal(); }

  void announce() const {
    if (arguments_.has(kVerbose)) {
      const std::string text = plan_as_text(plan_document(*plan()));
      for (const std::string_view line : split(trim(text), '\n')) notify(line);
    }
    if (single_ && single_->workspace_was_refused() && may_advise()) {
      notify(formatted("{} cannot be a workspace, so this one is empty",
                       single_->facts.caller.directory));
    }
  }

  void report(Outcome& outcome) const {
    if (!outcome.warning.empty() && !arguments_.has(kQuiet)) notify(outcome.warning);
    if (result_file_) {
      auto written = result_file_->write([&](int file) {
        return sys::write_all(file, to_json(result_document(outcome, plan(), Output::left_out)));
      });
      if (!written && !outcome.error) outcome.error = written.error();
    }
    if (arguments_.has(kJson)) {
      auto printed = print(to_json(result_document(outcome, plan(), Output::included)));
      if (printed) return;
      outcome.error = printed.error();
    }
    if (plan() != nullptr && !arguments_.has(kQuiet)) explain(outcome);
    if (outcome.error) complain(*outcome.error);
  }

  void explain(const Outcome& outcome) const {
    if (arguments_.has(kVerbose) && outcome.started) {
      notify(formatted("exit status {} after {} ms, {} ms of CPU, {} of memory", outcome.status(),
                       outcome.usage.wall / std::chrono::milliseconds(1),
                       outcome.usage.cpu / std::chrono::milliseconds(1),
                       to_rounded_text(outcome.usage.peak_memory)));
    }
    if (may_advise()) advise(outcome);
    if (outcome.limit && (outcome.status() != 0 || may_advise()))
      notify(explain_limit(plan()->limits, *outcome.limit));
  }

  void advise(const Outcome& outcome) const {
    if (!outcome.denied.empty())
      notify(summarise(outcome.denied) + (in_session_ ? "; those options need a new session" : ""));
    if (outcome.exit_code.value_or(0) != 0 && !outcome.limit) {
      const auto sketch = in_session_ ? in_session_->sketch() : Result<Sketch>(*single_);
      if (const auto hint = sketch ? hint_for_arguments(*sketch) : std::nullopt) notify(*hint);
    }
    if (outcome.error || outcome.changed.value_or(0) == 0) return;
    const std::string changes = counted(outcome.changed.value_or(0), "change");
    if (outcome.changes == ChangesFate::applied) notify("applied " + changes);
    if (outcome.changes == ChangesFate::kept) {
      notify(formatted("kept {} as {}; see `sandtrap diff`, then `apply` or `discard`", changes,
                       outcome.session.value_or("")));
    }
  }

  /// A shell leaves a loop on Ctrl-C only if its child died of it; it then shows status 130 too.
  static void pass_on_interrupt(const Outcome& outcome) {
    const bool has_a_shell = ::getsid(0) != ::getpid();
    if (outcome.interrupted_from_terminal && outcome.signal == SIGINT && has_a_shell) {
      sys::suffer_signal(SIGINT, sys::Recipients::self);
    }
  }

  Arguments arguments_;
  std::unique_ptr<PreparedRun> single_;
  std::optional<SessionRun> in_session_;
  std::optional<Sketch> sketch_;  ///< Of a session's command, for --dry-run.
  std::optional<OutputFile> result_file_;
};

}  // namespace

Verb run_verb() {
  return {.name = "run",
          .summary = "Run a command in a sandbox",
          .operands = "[--] [COMMAND [ARG...]]",
          .details = kDetails,
          .flags = policy_flags({&kSession, &kJson, &kResult, &kDryRun, &kQuiet, &kVerbose}),
          .launcher = [](Arguments arguments) { return RunVerb(std::move(arguments)).execute(); }};
}

}  // namespace sandtrap
