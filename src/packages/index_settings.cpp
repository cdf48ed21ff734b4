#include "packages/index_settings.hpp"

#include <array>

#include "base/encoding.hpp"
#include "base/toml.hpp"
#include "sys/file.hpp"

namespace sandtrap {
namespace {

using Options = std::map<std::string, std::string>;

constexpr std::string_view kFileScheme = "file://";

enum class Holds : std::uint8_t { text, file, locations };

struct IndexOption {
  const char* name;
  const char* pip_variable;
  const char* uv_variable;
  bool names_packages;
  Holds holds;
};

constexpr auto kIndexOptions = std::to_array<IndexOption>({
    {"index-url", "PIP_INDEX_URL", "UV_INDEX_URL", true, Holds::locations},
    {"extra-index-url", "PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL", true, Holds::locations},
    {"find-links", "PIP_FIND_LINKS", "UV_FIND_LINKS", true, Holds::locations},
    {"no-index", "PIP_NO_INDEX", "UV_NO_INDEX", true, Holds::text},
    {"trusted-host", "PIP_TRUSTED_HOST", "UV_INSECURE_HOST", false, Holds::text},
    {"cert", "PIP_CERT", "SSL_CERT_FILE", false, Holds::file},
    {"client-cert", "PIP_CLIENT_CERT", "SSL_CLIENT_CERT", false, Holds::file},
    {"proxy", "PIP_PROXY", "ALL_PROXY", false, Holds::text},
});

constexpr auto kPassedOn = std::to_array<const char*>(
    {"HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"});
constexpr auto kFilesPassedOn = std::to_array<const char*>({"REQUESTS_CA_BUNDLE", "NETRC"});

bool is_off(std::string_view value) {
  constexpr auto kOff = std::to_array<std::string_view>({"", "0", "false", "no", "off"});
  return std::ranges::count(kOff, lowercase(trim(value))) > 0;
}

/// Where a relative path begins. The build runs elsewhere, so it gets only absolute ones.
struct Base {
  HostPath directory;
  std::optional<HostPath> home;

  [[nodiscard]] HostPath file(std::string_view path) const {
    return home && path.starts_with("~/") ? *home / path.substr(2) : directory / path;
  }

  /// A URL, with none of the characters that part the items of a list.
  [[nodiscard]] std::string location(std::string_view text) const {
    if (text.find("://") != std::string_view::npos) return std::string(text);
    if (text.starts_with("file:")) text.remove_prefix(std::string_view("file:").size());
    std::string url(kFileScheme);
    const HostPath path = file(text);
    for (const char letter : path.str()) {
      const bool is_special =
          std::string_view(" \t\r\n,%#?=").find(letter) != std::string_view::npos;
      url += is_special ? formatted("%{:02X}", static_cast<int>(letter)) : std::string(1, letter);
    }
    return url;
  }

  template <typename Range>
  [[nodiscard]] std::string locations(const Range& items) const {
    Strings urls;
    for (const std::string_view item : items) {
      if (!is_off(item)) urls.push_back(location(trim(item)));
    }
    return join(urls, " ");
  }
};

void set_option(Options& options, const std::string& name, std::string_view value,
                const Base& base) {
  const auto* option = std::ranges::find(kIndexOptions, name, &IndexOption::name);
  if (option == kIndexOptions.end()) return;
  if (option->holds == Holds::locations) {
    options[name] = base.locations(words_of(value));
  } else if (option->holds == Holds::file && !is_off(value)) {
    options[name] = base.file(trim(value)).str();
  } else {
    options[name] = join(words_of(value), " ");
  }
}

/// The [global] section, then the [install] one. An indented line continues a value.
void read_pip_file(Options& options, std::string_view text, const Base& base) {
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
    for (const auto& [option, value] : sections[name]) set_option(options, option, value, base);
  }
}

void read_uv_table(Options& options, const Value& table, const Base& base) {
  for (const IndexOption& option : kIndexOptions) {
    Strings items = table.texts(option.name);
    if (auto one = table.get<std::string>(option.name); !one.empty())
      items.push_back(std::move(one));
    if (table.get<bool>(option.name)) items.emplace_back("true");
    if (items.empty()) continue;
    set_option(options, option.name,
               option.holds == Holds::locations ? base.locations(items) : join(items, " "), base);
  }
  for (const Value& index : table.get<Value::List>("index")) {
    const std::string url = base.locations(Strings{index.get<std::string>("url")});
    const char* list =
        index.get<std::string>("format") == "flat" ? "find-links" : "extra-index-url";
    if (index.get<bool>("default")) {
      set_option(options, "index-url", url, base);
    } else if (!index.get<bool>("explicit")) {
      set_option(options, list, options[list] + ' ' + url, base);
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
      const Base beside_it{file.parent(), caller.home};
      read_uv_table(options, document, beside_it);
      read_uv_table(options, document.get<Value::Table>("pip"), beside_it);
    } else {
      read_pip_file(options, *text, {caller.directory, caller.home});
    }
  }
  return {};
}

/// uv's indexes may be written NAME=URL.
std::string without_names(std::string_view indexes) {
  std::vector<std::string_view> urls = words_of(indexes);
  for (std::string_view& url : urls) {
    const std::size_t end = url.find_first_of("=:/");
    if (end != std::string_view::npos && url[end] == '=') url.remove_prefix(end + 1);
  }
  return join(urls, " ");
}

void read_variables(Options& options, const Caller& caller) {
  const Environment& environment = caller.environment;
  const Base base{caller.directory, caller.home};
  for (const IndexOption& option : kIndexOptions) {
    if (const auto value = environment.get(option.uv_variable)) {
      const bool has_commas = std::string_view(option.name) == "find-links";
      set_option(options, option.name,
                 has_commas ? base.locations(split(*value, ',')) : std::string(*value), base);
    }
    if (const auto value = environment.get(option.pip_variable))
      set_option(options, option.name, *value, base);
  }
  if (const auto index = environment.get("UV_DEFAULT_INDEX"))
    set_option(options, "index-url", without_names(*index), base);
  if (const auto indexes = environment.get("UV_INDEX")) {
    set_option(options, "extra-index-url",
               without_names(*indexes) + ' ' + options["extra-index-url"], base);
  }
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
  for (const char* name : kFilesPassedOn) {
    if (const auto value = caller.environment.get(name))
      variables[name] = Base{caller.directory, caller.home}.file(*value).str();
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
  std::vector<HostPath> paths;
  if (caller.home) paths.push_back(*caller.home / ".netrc");
  for (const auto& [name, value] : variables(caller)) {
    if (name.starts_with("UV_") || name == "PIP_CONFIG_FILE") continue;
    if (value.starts_with('/')) paths.emplace_back(value);
    for (const std::string_view word : words_of(value)) {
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
  read_variables(options, caller);
  std::erase_if(options, [](const auto& option) { return is_off(option.second); });
  for (const auto& [name, value] : options) {
    // It is passed on as a variable, which would end there.
    if (value.find_first_of(std::string_view("\0\r\n", 3)) == std::string::npos) continue;
    return fail(ErrorCode::invalid_value,
                formatted("the package setting {} has a line break or a NUL in it", name),
                "correct it in pip.conf, uv.toml or the variable");
  }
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
