#include <array>

#include "cli/console.hpp"
#include "cli/verbs.hpp"
#include "sys/fd.hpp"

namespace sandtrap {
namespace {

struct Verb {
  std::string_view name;
  std::string_view summary;
  int (*function)(const Strings&);
};

constexpr auto kVerbs = std::to_array<Verb>({
    {"run", "Run a command in a sandbox", run_verb},
    {"profile", "List, show and check profiles", profile_verb},
});

std::string usage() {
  std::string text = "Usage: sandtrap COMMAND [OPTION...]\n\n";
  for (const Verb& verb : kVerbs) text += formatted("  {:9} {}\n", verb.name, verb.summary);
  return text +
         "\nFor example: sandtrap run -- python3 script.py\n"
         "See `sandtrap COMMAND --help`, `sandtrap --version` and sandtrap(1).\n";
}

int dispatch(Strings arguments) {
  if (auto filled = sys::fill_standard_streams(); !filled)
    return report_failure(filled.error(), false);
  if (arguments.empty()) {
    return report_failure({ErrorCode::usage, "no command given",
                           "try `sandtrap run -- python3 script.py`, or `sandtrap --help`"},
                          false);
  }
  if (arguments.size() == 2 && arguments[0] == "help") arguments = {arguments[1], "--help"};
  const std::string first = arguments.front();
  arguments.erase(arguments.begin());
  if (first == "--help" || first == "-h" || first == "help") return print_and_finish(usage());
  if (first == "--version") return print_and_finish("sandtrap " SANDTRAP_VERSION "\n");

  std::vector<std::string_view> names;
  for (const Verb& verb : kVerbs) {
    if (verb.name == first) return verb.function(arguments);
    names.push_back(verb.name);
  }
  return report_failure({ErrorCode::usage, formatted("unknown command '{}'", first),
                         formatted("choose one of {}; options and programs go after `sandtrap run`",
                                   join(names, ", "))},
                        first == "--json" || std::ranges::count(arguments, "--json") > 0);
}

}  // namespace
}  // namespace sandtrap

int main(int argc, char** argv) {
  return sandtrap::dispatch({argv + std::min(argc, 1), argv + argc});
}
