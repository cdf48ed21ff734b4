#include "policy/fields.hpp"

#include <seccomp.h>

#include "policy/requirement.hpp"
#include "policy/values.hpp"

namespace sandtrap::fields {
namespace {

using Shape = Field::Shape;

template <auto kMember>
constexpr Field switch_field() {
  return {Shape::scalar,
          [](Policy& policy, const Value& value, const Origin&) -> Result<> {
            policy.*kMember = TRY(read_bool(value));
            return {};
          },
          [](const Policy& policy) { return Value(policy.*kMember); }, nullptr};
}

template <auto kMember>
constexpr Field choice_field() {
  using Choice = std::remove_reference_t<decltype(std::declval<Policy>().*kMember)>;
  return {Shape::scalar,
          [](Policy& policy, const Value& value, const Origin&) -> Result<> {
            policy.*kMember = TRY(read_choice<Choice>(value));
            return {};
          },
          [](const Policy& policy) { return Value(name_of(policy.*kMember)); }, nullptr,
          choices_of<Choice>};
}

template <typename Amount>
Value write_limit(const Limit<Amount>& limit) {
  if (!limit) return "none";
  if constexpr (requires { limit->value; }) {
    return limit->value;
  } else {
    return to_text(*limit);
  }
}

template <typename Amount>
Value write_limit(const std::optional<Limit<Amount>>& setting) {
  return setting ? write_limit(*setting) : Value();
}

template <auto kMember, auto kParse>
constexpr Field limit_field() {
  return {Shape::scalar,
          [](Policy& policy, const Value& value, const Origin&) -> Result<> {
            const std::string text = TRY(read_amount(value));
            Limit<typename decltype(kParse(text))::value_type> limit;
            if (lowercase(trim(text)) != "none") limit = TRY(kParse(text));
            policy.*kMember = limit;
            return {};
          },
          [](const Policy& policy) { return write_limit(policy.*kMember); }, nullptr};
}

Result<Count> parse_processes(std::string_view text) {
  constexpr std::uint32_t kMostInAnyKernel = 4'000'000;
  return parse_count(text, kMostInAnyKernel);
}

Result<Count> parse_cpu_weight(std::string_view text) { return parse_count(text, 10'000); }

template <auto kMember, auto kRead>
constexpr Field list_field() {
  return {Shape::list,
          [](Policy& policy, const Value& value, const Origin& origin) -> Result<> {
            std::string item = TRY(kRead(policy, value, origin));
            std::erase(policy.*kMember, item);
            (policy.*kMember).push_back(std::move(item));
            return {};
          },
          [](const Policy& policy) { return Value(policy.*kMember); },
          [](Policy& policy) { (policy.*kMember).clear(); }};
}

Result<> read_workspace_dir(Policy& policy, const Value& value, const Origin& origin) {
  policy.workspace_dir = TRY(read_host_path(value, origin));
  return {};
}

Value write_workspace_dir(const Policy& policy) {
  return policy.workspace_dir ? Value(policy.workspace_dir->str()) : Value();
}

Result<> read_changes(Policy& policy, const Value& value, const Origin& /*origin*/) {
  policy.changes = TRY(read_choice<ChangesPolicy>(value));
  return {};
}

Value write_changes(const Policy& policy) {
  return name_of(policy.changes.value_or(ChangesPolicy::keep));
}

Result<std::string> read_ignored_name(Policy& /*policy*/, const Value& value,
                                      const Origin& /*origin*/) {
  std::string name = TRY(read_text(value));
  if (!name.empty() && name.find('/') == std::string::npos) return name;
  return fail(ErrorCode::invalid_value, formatted("'{}' is not a name", name),
              "give one without a slash, such as node_modules or *.o; it counts at any depth");
}

Result<std::string> read_workspace_glob(Policy& /*policy*/, const Value& value,
                                        const Origin& /*origin*/) {
  const std::string text = TRY(read_text(value));
  // Left as written, ./bin/x and bin/ would silently match nothing.
  Strings parts;
  for (const std::string_view part : split(text, '/')) {
    if (!part.empty() && part != ".") parts.emplace_back(part);
  }
  if (parts.empty() || text.starts_with('/') || text.starts_with("~/") ||
      std::ranges::count(parts, "..") > 0) {
    return fail(ErrorCode::invalid_value,
                formatted("'{}' is not a pattern within the workspace", text),
                "give a relative one without '..', such as scripts/setup.sh or tools/**");
  }
  if (text.ends_with('/')) parts.emplace_back("**");
  return join(parts, "/");
}

Result<> read_chdir(Policy& policy, const Value& value, const Origin& origin) {
  const std::string text = TRY(read_path_text(value, origin));
  // A profile must mean the same from whichever directory it is used.
  policy.chdir = origin.is_profile ? (SandboxPath("/workspace") / text).str() : text;
  return {};
}

Result<> add_mount(Policy& policy, MountRule rule) {
  if (rule.path_inside().is_root()) {
    return fail(ErrorCode::invalid_value, "nothing can be mounted at /",
                "name the directories that the command needs, or use --ro-bind / /host");
  }
  if (!rule.optional) {
    std::erase_if(policy.mounts, [place = rule.path_inside()](const MountRule& earlier) {
      return earlier.path_inside() == place;
    });
  }
  policy.mounts.push_back(std::move(rule));
  return {};
}

template <MountType kType>
constexpr Field same_path_field() {
  return {Shape::list,
          [](Policy& policy, const Value& value, const Origin& origin) -> Result<> {
            HostPath source = TRY(read_host_path(value, origin));
            return add_mount(policy, {kType, std::move(source), std::nullopt});
          },
          [](const Policy& policy) {
            Value::List paths;
            for (const MountRule& rule : policy.mounts) {
              if (rule.type == kType && !rule.dest) paths.emplace_back(rule.source.str());
            }
            return Value(std::move(paths));
          },
          [](Policy& policy) {
            std::erase_if(policy.mounts,
                          [](const MountRule& rule) { return rule.type == kType && !rule.dest; });
          }};
}

Result<const Value*> required(const Value& mount, std::string_view key) {
  if (const Value* value = mount.find(key)) return value;
  return fail(ErrorCode::invalid_value, formatted("this mount has no '{}'", key),
              "a mount has a type, a dest and, unless it is a tmpfs, a source");
}

Result<> read_mount(Policy& policy, const Value& mount, const Origin& origin) {
  constexpr auto kKeys = std::to_array<std::string_view>({"type", "source", "dest", "optional"});
  const auto* members = mount.as<Value::Table>();
  if (members == nullptr) return wrong_type(mount, "a table");
  for (const Member& member : *members) {
    if (std::ranges::count(kKeys, member.key) == 0) return unknown_key(member.key, kKeys);
  }
  MountRule rule;
  rule.type = TRY(read_choice<MountType>(*TRY(required(mount, "type"))));
  rule.dest = TRY(read_mount_point(*TRY(required(mount, "dest")), origin));
  if (rule.type != MountType::tmpfs) {
    rule.source = TRY(read_host_path(*TRY(required(mount, "source")), origin));
  } else if (mount.find("source") != nullptr) {
    return fail(ErrorCode::invalid_value, "a tmpfs takes no 'source'", "remove it");
  }
  if (const Value* optional = mount.find("optional")) rule.optional = TRY(read_bool(*optional));
  return add_mount(policy, std::move(rule));
}

Value write_mounts(const Policy& policy) {
  Value::List mounts;
  for (const MountRule& rule : policy.mounts) {
    if (!rule.dest) continue;
    Value::Table mount{{"type", name_of(rule.type)}, {"dest", rule.dest->str()}};
    if (rule.type != MountType::tmpfs) mount.push_back({"source", rule.source.str()});
    if (rule.optional) mount.push_back({"optional", true});
    mounts.emplace_back(std::move(mount));
  }
  return mounts;
}

void reset_mounts(Policy& policy) {
  std::erase_if(policy.mounts, [](const MountRule& rule) { return rule.dest.has_value(); });
}

Result<std::string> read_hide(Policy& /*policy*/, const Value& value, const Origin& origin) {
  const std::string text = TRY(read_text(value));
  const std::string sign = text.starts_with('!') && text.size() > 1 ? "!" : "";
  const std::string pattern = TRY(read_path_text(text.substr(sign.size()), origin));
  for (const std::string_view name : split(pattern, '/')) {
    // Read as a plain `*`, it would silently hide less than was meant.
    if (name == "**" || name.find("**") == std::string_view::npos) continue;
    return fail(ErrorCode::invalid_value, formatted("'{}': '**' must be a whole name", text),
                "put a slash beside it, as in **/*.pem or keys/**");
  }
  return sign + pattern;
}

Result<std::string> read_variable_name(const Value& value) {
  std::string name = TRY(read_text(value));
  if (!name.empty() && name.find('=') == std::string::npos) return name;
  return fail(ErrorCode::invalid_value, formatted("'{}' is not a variable's name", name),
              "a name is not empty and has no '='");
}

Result<std::string> read_env_pass(Policy& policy, const Value& value, const Origin& /*origin*/) {
  std::string name = TRY(read_variable_name(value));
  policy.env_set.erase(name);
  return name;
}

Result<> read_env_set(Policy& policy, const Value& value, const Origin& /*origin*/) {
  const auto* members = value.as<Value::Table>();
  if (members == nullptr) return wrong_type(value, "a table");
  for (const auto& [name, content] : *members) {
    auto text = read_verbatim(content);
    if (!text) return within(name, text.error());
    policy.env_set[TRY(read_variable_name(name))] = std::move(*text);
  }
  return {};
}

Value write_env_set(const Policy& policy) {
  Value::Table variables;
  for (const auto& [name, content] : policy.env_set) variables.push_back({name, content});
  return variables;
}

/// The later word on a system call wins, so naming it takes it off `kOpposite`.
template <auto kOpposite>
Result<std::string> read_syscall(Policy& policy, const Value& value, const Origin& /*origin*/) {
  std::string name = TRY(read_text(value));
  if (seccomp_syscall_resolve_name(name.c_str()) == __NR_SCMP_ERROR) {
    return fail(ErrorCode::invalid_value, formatted("unknown system call '{}'", name),
                "give one name as in syscalls(2), such as ptrace");
  }
  std::erase(policy.*kOpposite, name);
  return name;
}

Result<std::string> read_requirement(Policy& /*policy*/, const Value& value,
                                     const Origin& /*origin*/) {
  return normalise_requirement(TRY(read_text(value)));
}

Result<std::string> read_module_pattern(Policy& /*policy*/, const Value& value,
                                        const Origin& /*origin*/) {
  std::string pattern = TRY(read_text(value));
  if (!pattern.empty() && pattern.find_first_of(" ,/") == std::string::npos) return pattern;
  return fail(ErrorCode::invalid_value, formatted("'{}' is not a module's name", pattern),
              "give one at a time, such as json or 'xml.*'");
}

Result<Count> parse_ticks(std::string_view text) { return parse_count(text, UINT32_MAX); }

}  // namespace

constexpr Field kWorkspaceDir{Shape::scalar, read_workspace_dir, write_workspace_dir, nullptr};
constexpr Field kWorkspaceMode = choice_field<&Policy::workspace_mode>();
constexpr Field kChanges{Shape::scalar, read_changes, write_changes, nullptr,
                         choices_of<ChangesPolicy>};
constexpr Field kIgnore = list_field<&Policy::ignore, read_ignored_name>();
constexpr Field kNeedsTrust = list_field<&Policy::needs_trust, read_workspace_glob>();
constexpr Field kChdir{Shape::scalar, read_chdir,
                       [](const Policy& policy) { return Value(policy.chdir); }, nullptr};

constexpr Field kReadOnlyPaths = same_path_field<MountType::ro_bind>();
constexpr Field kWritablePaths = same_path_field<MountType::bind>();
constexpr Field kMounts{Shape::list, read_mount, write_mounts, reset_mounts};
constexpr Field kHide = list_field<&Policy::hide, read_hide>();
constexpr Field kToolchains = switch_field<&Policy::toolchains>();
constexpr Field kProc = switch_field<&Policy::proc>();

constexpr Field kEnvPass = list_field<&Policy::env_pass, read_env_pass>();
constexpr Field kEnvSet{Shape::table, read_env_set, write_env_set,
                        [](Policy& policy) { policy.env_set.clear(); }};

constexpr Field kTimeout = limit_field<&Policy::timeout, parse_duration>();
constexpr Field kCpuTime = limit_field<&Policy::cpu_time, parse_duration>();
constexpr Field kMemory = limit_field<&Policy::memory, parse_quota>();
constexpr Field kDisk = limit_field<&Policy::disk, parse_quota>();
constexpr Field kProcesses = limit_field<&Policy::processes, parse_processes>();
constexpr Field kCpus = limit_field<&Policy::cpus, parse_cpus>();
constexpr Field kCpuWeight = limit_field<&Policy::cpu_weight, parse_cpu_weight>();
constexpr Field kEnforce = choice_field<&Policy::enforce>();
constexpr Field kMaxOutput = limit_field<&Policy::max_output, parse_size>();

constexpr Field kAllowSyscalls =
    list_field<&Policy::allow_syscalls, read_syscall<&Policy::deny_syscalls>>();
constexpr Field kDenySyscalls =
    list_field<&Policy::deny_syscalls, read_syscall<&Policy::allow_syscalls>>();
constexpr Field kNested = switch_field<&Policy::nested>();
constexpr Field kRequirements = list_field<&Policy::requirements, read_requirement>();
constexpr Field kCachePackages = switch_field<&Policy::caches_packages>();
constexpr Field kAllowImports = list_field<&Policy::allow_imports, read_module_pattern>();
constexpr Field kTickLimit = limit_field<&Policy::tick_limit, parse_ticks>();

}  // namespace sandtrap::fields
