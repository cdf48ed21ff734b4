// The command line, one word to a line: as it is parsed, and as it is completed.
#include "cli/completion.hpp"
#include "cli/verbs.hpp"
#include "harness.hpp"
#include "targets.hpp"

namespace sandtrap::fuzz {
namespace {

Strings spelled_out(const Arguments& parsed) {
  Strings words;
  for (const auto& [flag, operands] : parsed.flags) {
    words.emplace_back(flag->name);
    words.insert(words.end(), operands.begin(), operands.end());
  }
  words.emplace_back("--");
  words.insert(words.end(), parsed.words.begin(), parsed.words.end());
  return words;
}

void try_parsing(const Verb& verb, const Strings& words) {
  const auto parse = [&](const Strings& arguments) {
    return parse_arguments(
        verb.name, verb.all_flags(), arguments,
        verb.launcher != nullptr ? FlagsEnd::at_first_word : FlagsEnd::at_double_dash);
  };
  // Whoever writes "--" can pass on any words at all.
  Strings guarded{"--json", "--"};
  guarded.insert(guarded.end(), words.begin(), words.end());
  const Arguments behind_dashes = parse(guarded);
  insist(!behind_dashes.error && spelled_out(behind_dashes) == guarded);

  const Arguments parsed = parse(words);
  if (parsed.error) return;
  for (const auto& [flag, operands] : parsed.flags) {
    insist(operands.size() == words_of(flag->operands).size());
    // A value is passed on as it was typed.
    for (const std::string& operand : operands)
      insist(std::ranges::any_of(words, [&](auto& word) { return word.ends_with(operand); }));
  }
  // So is a command, whole.
  if (verb.launcher != nullptr) {
    insist(parsed.words.size() <= words.size() &&
           std::equal(parsed.words.rbegin(), parsed.words.rend(), words.rbegin()));
  }
  const Arguments again = parse(spelled_out(parsed));
  insist(!again.error && spelled_out(again) == spelled_out(parsed));
}

void try_completion(const Strings& words) {
  const std::string answer = complete(words);
  const auto lines = split(answer, '\n');
  insist(lines.size() >= 2 && !lines.front().empty() && lines.back().empty());
  for (const std::string_view line : std::span(lines).subspan(1, lines.size() - 2))
    insist(std::ranges::count(line, '\t') == 1);
}

}  // namespace

void try_arguments(std::string_view bytes) {
  if (has_any_of(bytes, kNul)) return;
  const auto lines = split(bytes, '\n');
  try_completion({lines.begin(), lines.end()});
  if (const auto verb = find_verb(lines.front()))
    try_parsing(*verb, {lines.begin() + 1, lines.end()});
}

}  // namespace sandtrap::fuzz
