#include "app/run.hpp"

#include <csignal>

#include "app/documents.hpp"
#include "app/hints.hpp"
#include "app/result_file.hpp"
#include "base/json.hpp"
#include "cli/arguments.hpp"
#include "cli/console.hpp"
#include "cli/plan_text.hpp"
#include "cli/policy_flags.hpp"
#include "cli/verbs.hpp"
#include "sys/signals.hpp"

namespace sandtrap {
namespace {

constexpr Flag kJson{"--json", "", "Capture the output and print the result as one JSON object"};
constexpr Flag kResult{"--result", "FILE", "Write the result to FILE and leave the streams alone"};
constexpr Flag kDryRun{"--dry-run", "", "Print the plan and run nothing"};
constexpr Flag kQuiet{"--quiet", "", "Print no notices or hints, only errors", "-q"};
constexpr Flag kVerbose{"--verbose", "", "Print the plan and the usage on standard error", "-v"};

constexpr std::string_view kDetails =
    R"(Run COMMAND in a sandbox; with none, on a terminal, run a shell. The command sees the
system, the toolchains on PATH and the current project. It has no network, and its
writes are thrown away.

Exit status: the command's; 128+N after signal N; 124 on a timeout; 137 if another limit
ended it; 125 if sandtrap failed; 126 if COMMAND cannot be run; 127 if it is not found.)";

/// Where a failed request left no survey, the workspace is still not to be trusted.
UntrustedPlaces default_untrusted_places(const Caller& caller) {
  Homes homes(caller);
  UntrustedPlaces untrusted;
  if (const auto workspace = find_workspace(caller, std::nullopt, homes); workspace && *workspace) {
    untrusted.add((*workspace)->directory.path);
  }
  return untrusted;
}

class RunVerb {
 public:
  explicit RunVerb(Arguments arguments) : arguments_(std::move(arguments)) {}

  int execute() {
    Outcome outcome;
    if (auto prepared = prepare(); !prepared) {
      outcome.error = prepared.error();
    } else if (arguments_.has(kDryRun)) {
      return print_plan(*run_);
    } else {
      announce(*run_);
      outcome = execute_run(*run_);
    }
    report(outcome);
    const int status = outcome.status();
    run_.reset();
    pass_on_interrupt(outcome);
    return status;
  }

 private:
  Result<> prepare() {
    const Caller caller = TRY(identify_caller());
    auto run = plan_run(caller);
    if (const auto* result = arguments_.last(kResult);
        result != nullptr && !arguments_.has(kDryRun)) {
      auto file = ResultFile::open(caller.directory / result->operands.front(),
                                   run ? run->facts.untrusted : default_untrusted_places(caller));
      if (run || file) result_file_.emplace(TRY(std::move(file)));
    }
    run_.emplace(TRY(std::move(run)));
    return {};
  }

  [[nodiscard]] Result<PreparedRun> plan_run(const Caller& caller) const {
    if (arguments_.error) return Failure(*arguments_.error);
    const bool captures = arguments_.has(kJson);
    if (arguments_.words.empty() && !arguments_.has(kDryRun) &&
        (captures || ::isatty(STDIN_FILENO) != 1)) {
      return fail(ErrorCode::usage, "no command given, and no terminal to run a shell on",
                  "name one, as in: sandtrap run -- python3 script.py");
    }
    return prepare_run(caller, policy_request(arguments_), {arguments_.words, captures});
  }

  [[nodiscard]] int print_plan(const PreparedRun& run) const {
    const Value plan = plan_document(run.plan);
    return print_and_finish(arguments_.has(kJson) ? to_json(plan) : plan_as_text(plan));
  }

  [[nodiscard]] bool may_advise() const { return !arguments_.has(kQuiet) && stderr_is_terminal(); }

  void announce(const PreparedRun& run) const {
    if (arguments_.has(kVerbose)) {
      const std::string plan = plan_as_text(plan_document(run.plan));
      for (const std::string_view line : split(trim(plan), '\n')) notify(line);
    }
    if (run.workspace_was_refused && may_advise()) {
      notify(
          formatted("{} cannot be a workspace, so this one is empty", run.facts.caller.directory));
    }
  }

  void report(Outcome& outcome) const {
    const Plan* plan = run_ ? &run_->plan : nullptr;
    if (result_file_) {
      auto written = result_file_->write(to_json(result_document(outcome, plan, Output::left_out)));
      if (!written && !outcome.error) outcome.error = written.error();
    }
    if (arguments_.has(kJson)) {
      auto printed = print(to_json(result_document(outcome, plan, Output::included)));
      if (printed) return;
      outcome.error = printed.error();
    }
    if (run_ && !arguments_.has(kQuiet)) explain(*run_, outcome);
    if (outcome.error) complain(*outcome.error);
  }

  void explain(const PreparedRun& run, const Outcome& outcome) const {
    const bool failed = outcome.status() != 0;
    if (arguments_.has(kVerbose) && outcome.started) {
      notify(formatted("exit status {} after {} ms, {} ms of CPU, {} of memory", outcome.status(),
                       outcome.usage.wall / std::chrono::milliseconds(1),
                       outcome.usage.cpu / std::chrono::milliseconds(1),
                       to_rounded_text(outcome.usage.peak_memory)));
    }
    if (!outcome.denied.empty() && may_advise()) notify(summarise(outcome.denied));
    if (outcome.limit) {
      if (failed || may_advise()) notify(explain_limit(run.plan.limits, *outcome.limit));
    } else if (failed && outcome.exit_code && may_advise()) {
      if (const auto hint = hint_for_arguments(run)) notify(*hint);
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
  std::optional<PreparedRun> run_;
  std::optional<ResultFile> result_file_;
};

}  // namespace

Verb run_verb() {
  return {.name = "run",
          .summary = "Run a command in a sandbox",
          .operands = "[--] [COMMAND [ARG...]]",
          .details = kDetails,
          .flags = policy_flags({&kJson, &kResult, &kDryRun, &kQuiet, &kVerbose}),
          .launcher = [](Arguments arguments) { return RunVerb(std::move(arguments)).execute(); }};
}

}  // namespace sandtrap
