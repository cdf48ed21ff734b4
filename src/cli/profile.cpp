#include <array>

#include "app/documents.hpp"
#include "app/profiles.hpp"
#include "base/encoding.hpp"
#include "base/json.hpp"
#include "base/toml.hpp"
#include "cli/arguments.hpp"
#include "cli/console.hpp"
#include "cli/verbs.hpp"

namespace sandtrap {
namespace {

using Table = Value::Table;

constexpr std::string_view kUsage = R"(Usage: sandtrap profile ls
       sandtrap profile show NAME|FILE
       sandtrap profile check FILE

  ls     List the built-in profiles and your own
  show   Print a profile with all that it extends, as a profile
  check  Say whether a profile is valid

)";

Result<> print_document(const std::string& key, const Value& value) {
  return print(to_json(Table{{"version", kDocumentVersion}, {key, value}}));
}

Result<> list(const Caller& caller, bool as_json) {
  Value::List entries;
  std::string text;
  for (const auto& [name, file, description] : list_profiles(caller)) {
    const std::string source = file ? file->str() : "built-in";
    entries.emplace_back(Table{{"name", name}, {"source", source}, {"description", description}});
    text +=
        printable(formatted("{:12} {:9} {}", name, file ? "yours" : source, description)) + '\n';
  }
  return as_json ? print_document("profiles", entries) : print(text);
}

Result<> show(const Caller& caller, const std::string& name, bool as_json) {
  Table profile = to_profile(TRY(load_policy(caller, {{name}, {}})).policy);
  if (as_json) return print_document("policy", profile);
  // When it is loaded, `default` must not add its lists a second time.
  profile.push_back({"reset", Strings{"env.pass"}});
  return print(to_toml(profile));
}

Result<> check(const Caller& caller, const std::string& name, bool as_json) {
  TRY(load_policy(caller, {{name}, {}}));
  return as_json ? print_document("status", "ok") : print(formatted("{}: ok\n", printable(name)));
}

Result<> dispatch(const Arguments& arguments) {
  if (arguments.error) return Failure(*arguments.error);
  const Caller caller = TRY(identify_caller());
  const bool as_json = arguments.has(kJsonFlag);
  const Strings& words = arguments.words;
  if (words == Strings{"ls"}) return list(caller, as_json);
  if (words.size() == 2 && words[0] == "show") return show(caller, words[1], as_json);
  if (words.size() == 2 && words[0] == "check") return check(caller, words[1], as_json);
  return fail(ErrorCode::usage,
              words.empty() ? "profile needs a subcommand"
                            : formatted("cannot make sense of 'profile {}'", join(words, " ")),
              "write profile ls, profile show NAME|FILE or profile check FILE");
}

}  // namespace

int profile_verb(const Strings& arguments) {
  constexpr std::array kFlags{&kJsonFlag, &kHelpFlag};
  const Arguments parsed = parse_arguments("profile", kFlags, arguments, FlagsEnd::at_double_dash);
  if (parsed.has(kHelpFlag)) return print_help(kUsage, kFlags);
  const auto done = dispatch(parsed);
  return done ? 0 : report_failure(done.error(), parsed.has(kJsonFlag));
}

}  // namespace sandtrap
