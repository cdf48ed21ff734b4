#include "python/index_settings.hpp"

#include <array>

#include "base/encoding.hpp"
#include "base/toml.hpp"
#include "sys/file.hpp"

namespace sandtrap {
namespace {

using Options = std::map<std::string, std::string>;

struct IndexOption {
  const char* name;
  const char* pip_variable;
  const char* uv_variable;
  bool names_packages;
};

constexpr auto kIndexOptions = std::to_array<IndexOption>({
    {"index-url", "PIP_INDEX_URL", "UV_INDEX_URL", true},
    {"extra-index-url", "PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL", true},
    {"find-links", "PIP_FIND_LINKS", "UV_FIND_LINKS", true},
    {"no-index", "PIP_NO_INDEX", "UV_NO_INDEX", true},
    {"trusted-host", "PIP_TRUSTED_HOST", "UV_INSECURE_HOST", false},
    {"cert", "PIP_CERT", "SSL_CERT_FILE", false},
    {"client-cert", "PIP_CLIENT_CERT", "SSL_CLIENT_CERT", false},
    {"proxy", "PIP_PROXY", "ALL_PROXY", false},
});

constexpr auto kPassedOn =
    std::to_array<const char*>({"HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy",
                                "NO_PROXY", "no_proxy", "REQUESTS_CA_BUNDLE", "NETRC"});

void set_option(Options& options, const std::string& name, std::string_view value) {
  if (std::ranges::count(kIndexOptions, name, &IndexOption::name) > 0)
    options[name] = join(words_of(value), " ");
}

/// The [global] section, then the [install] one. An indented line continues a value.
void read_pip_file(Options& options, std::string_view text) {
  std::map<std::string, Options> sections;
  std::string section;
  std::string key;
  for (const std::string_view line : split(text, '\n')) {
    const std::string_view content = trim(line);
    const std::size_t separator = content.find_first_of("=:");
    if (content.empty() || content.starts_with('#') || content.starts_with(';')) continue;
    if (!key.empty() && (line.starts_with(' ') || line.starts_with('\t')) &&
        content.find(" = ") == std::string_view::npos) {
      sections[section][key].append(" ").append(content);
    } else if (content.ends_with(']') && separator == std::string_view::npos) {
      section = content.substr(content.find('[') + 1);
      key.clear();
    } else if (separator != std::string_view::npos) {
      key = lowercase(trim(content.substr(0, separator)));
      std::ranges::replace(key, '_', '-');
      sections[section][key] = content.substr(separator + 1);
    }
  }
  for (const char* name : {"global]", "install]"}) {
    for (const auto& [option, value] : sections[name]) set_option(options, option, value);
  }
}

void read_uv_table(Options& options, const Value& table) {
  for (const IndexOption& option : kIndexOptions) {
    const std::string value = table.get<std::string>(option.name) +
                              join(table.texts(option.name), " ") +
                              (table.get<bool>(option.name) ? "true" : "");
    if (!value.empty()) set_option(options, option.name, value);
  }
  for (const Value& index : table.get<Value::List>("index")) {
    const auto url = index.get<std::string>("url");
    if (index.get<bool>("default")) {
      set_option(options, "index-url", url);
    } else if (!index.get<bool>("explicit")) {
      set_option(options, "extra-index-url", options["extra-index-url"] + ' ' + url);
    }
  }
}

Result<> refuse_if_planted(const HostPath& path, const UntrustedPlaces& untrusted) {
  if (!untrusted.could_have_made(TRY(sys::resolve(path)))) return {};
  return fail(
      ErrorCode::unsafe_path,
      formatted("the package settings use {}, which a sandboxed command could have written", path),
      "keep it outside the workspace and the writable mounts");
}

Result<> read_files(Options& options, const Caller& caller, const UntrustedPlaces& untrusted) {
  const HostPath home = caller.home.value_or(HostPath());
  const HostPath config = caller.environment.path("XDG_CONFIG_HOME").value_or(home / ".config");
  const auto named = [&](const char* variable, const HostPath& usual) {
    const auto path = caller.environment.get(variable);
    return path ? caller.directory / *path : usual;
  };
  std::vector files{HostPath("/etc/xdg/pip/pip.conf"), HostPath("/etc/pip.conf"),
                    home / ".pip/pip.conf", named("PIP_CONFIG_FILE", config / "pip/pip.conf")};
  // That is how pip is told to read none.
  if (files.back() == HostPath("/dev/null")) files.clear();
  files.insert(files.end(),
               {HostPath("/etc/uv/uv.toml"), named("UV_CONFIG_FILE", config / "uv/uv.toml")});

  for (const HostPath& file : files) {
    const auto text = sys::read_if_regular(AT_FDCWD, TRY(sys::resolve(file)).path.str());
    if (!text) continue;
    TRY(refuse_if_planted(file, untrusted));
    if (file.name().ends_with(".toml")) {
      const Value document = TRY(parse_toml(*text, file.str()));
      read_uv_table(options, document);
      read_uv_table(options, document.get<Value::Table>("pip"));
    } else {
      read_pip_file(options, *text);
    }
  }
  return {};
}

void read_variables(Options& options, const Environment& environment) {
  const auto take = [&](const char* option, const char* variable) {
    if (const auto value = environment.get(variable)) set_option(options, option, *value);
  };
  for (const IndexOption& option : kIndexOptions) {
    take(option.name, option.uv_variable);
    take(option.name, option.pip_variable);
  }
  take("index-url", "UV_DEFAULT_INDEX");
}

}  // namespace

std::string IndexSettings::description() const {
  Strings parts;
  for (const IndexOption& option : kIndexOptions) {
    const auto found = options.find(option.name);
    if (!option.names_packages || found == options.end()) continue;
    parts.push_back(found->first == "no-index" ? found->first : without_credentials(found->second));
  }
  return join(parts, " ");
}

Variables IndexSettings::variables(const Caller& caller) const {
  Variables variables{{"PIP_CONFIG_FILE", "/dev/null"}};
  for (const char* name : kPassedOn) {
    if (const auto value = caller.environment.get(name)) variables[name] = *value;
  }
  for (const IndexOption& option : kIndexOptions) {
    const auto found = options.find(option.name);
    if (found == options.end()) continue;
    variables[option.pip_variable] = found->second;
    variables[option.uv_variable] =
        found->first == "find-links" ? join(words_of(found->second), ",") : found->second;
  }
  return variables;
}

std::vector<HostPath> IndexSettings::files(const Caller& caller) const {
  constexpr std::string_view kFileScheme = "file://";
  std::vector<HostPath> paths;
  if (caller.home) paths.push_back(*caller.home / ".netrc");
  for (const auto& [name, value] : variables(caller)) {
    if (name.starts_with("UV_") || name == "PIP_CONFIG_FILE") continue;
    for (const std::string_view word : words_of(value)) {
      if (word.starts_with('/')) paths.emplace_back(word);
      if (word.starts_with(kFileScheme))
        paths.emplace_back(percent_decoded(word.substr(kFileScheme.size())));
    }
  }
  std::erase_if(paths, [](const HostPath& path) { return !sys::exists(path); });
  return paths;
}

Result<IndexSettings> read_index_settings(const Caller& caller, const UntrustedPlaces& untrusted) {
  Options options;
  TRY(read_files(options, caller, untrusted));
  read_variables(options, caller.environment);
  std::erase_if(options, [](const auto& option) {
    constexpr auto kOff = std::to_array<std::string_view>({"", "0", "false", "no", "off"});
    return std::ranges::count(kOff, lowercase(option.second)) > 0;
  });
  IndexSettings settings{std::move(options)};
  for (const HostPath& file : settings.files(caller)) TRY(refuse_if_planted(file, untrusted));
  return settings;
}

std::string without_credentials(std::string_view text) {
  constexpr std::string_view kAfterScheme = "://";
  std::string plain;
  for (std::size_t at = 0; (at = text.find(kAfterScheme)) != std::string_view::npos;) {
    plain += text.substr(0, at + kAfterScheme.size());
    text.remove_prefix(at + kAfterScheme.size());
    const std::size_t sign = text.substr(0, text.find_first_of("/ \n")).rfind('@');
    if (sign != std::string_view::npos) text.remove_prefix(sign + 1);
  }
  return plain.append(text);
}

}  // namespace sandtrap
