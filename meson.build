project('sandtrap', 'cpp', 'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['cpp_std=c++20', 'debug=false', 'optimization=2', 'warning_level=2',
                    'b_staticpic=false', 'unity=on', 'unity_size=100'],
)

cpp = meson.get_compiler('cpp')
python = find_program('/usr/bin/python3', 'python3')

add_project_arguments(
  cpp.get_supported_arguments('-Wconversion', '-Wsign-conversion', '-Wformat=2', '-Wundef',
                              '-fstack-protector-strong', '-fstack-clash-protection',
                              '-ffunction-sections', '-fdata-sections'),
  '-D_GLIBCXX_ASSERTIONS',
  '-DSANDTRAP_VERSION="@0@"'.format(meson.project_version()),
  # Not Meson's b_pie, whose -pie would override -static-pie.
  '-fPIE',
  language: 'cpp',
)
if get_option('optimization') not in ['0', 'plain']
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'cpp')
endif

# By itself UBSan reports and goes on, which no test would notice.
if get_option('b_sanitize').contains('undefined')
  add_project_arguments('-fno-sanitize-recover=undefined', language: 'cpp')
endif
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'cpp')
elif get_option('b_sanitize').contains('undefined')
  # This check probes memory through a pipe, which the broker's filter refuses.
  add_project_arguments('-fno-sanitize=vptr', language: 'cpp')
endif

static = get_option('static').require(
  get_option('b_sanitize') == 'none' and cpp.links(
    'int main() {}', name: 'static libraries',
    args: ['-fPIE', '-static-pie', '-Wl,--no-as-needed', '-lseccomp', '-lcap', '-lcares',
           '-lsqlite3', '-larchive', '-lzstd', '-lz', '-lmd', '-lxxhash', '-lssl', '-lcrypto',
           '-lpcre2-8']),
  error_message: 'needs a static build of every library, and no sanitizer',
).allowed()

# Debian 12 has llhttp as generated sources only.
llhttp_flags = ['-isystem', get_option('llhttp') / 'include/llhttp', '-DLLHTTP_STRICT_MODE=1']
llhttp_sources = []
foreach name : ['api.c', 'http.c', 'llhttp.c']
  llhttp_sources += get_option('llhttp') / 'llhttp' / name
endforeach
llhttp = declare_dependency(
  compile_args: llhttp_flags,
  link_with: static_library('llhttp', llhttp_sources,
    c_args: llhttp_flags + ['-w', '-ffunction-sections', '-fstack-protector-strong'] +
            (get_option('fuzz') ? ['-fsanitize=fuzzer-no-link'] : []),
    pic: true,
    override_options: ['unity=off']),
)

libraries = [
  dependency('libseccomp', static: static),
  dependency('libcap', static: static),
  dependency('libcares', static: static),
  dependency('sqlite3', static: static),
  dependency('libzstd', static: static),
  dependency('zlib', static: static),
  dependency('libmd', static: static),
  dependency('libxxhash', static: static),
  dependency('openssl', version: '>=3', static: static),
  dependency('libpcre2-8', static: static),
  llhttp,
  # Not by pkg-config, which would add five libraries for the formats that sandtrap does not use.
  cpp.find_library('archive', static: static, has_headers: 'archive.h'),
  dependency('threads'),
]
# These are used as headers only, and tl::expected installs no pkg-config file.
foreach header : ['CLI/App.hpp', 'dtl/dtl.hpp', 'fmt/core.h', 'nlohmann/json.hpp', 'tl/expected.hpp', 'toml++/toml.h']
  cpp.has_header(header, required: true)
endforeach

builtin_profiles = files('profiles/default.toml', 'profiles/agent.toml', 'profiles/strict.toml',
                         'profiles/permissive.toml', 'profiles/ci.toml',
                         'profiles/coding-agent.toml', 'profiles/claude.toml', 'profiles/codex.toml',
                         'profiles/gemini.toml', 'profiles/opencode.toml')
python_runner = files(
  'src/interpreter/runner/host_tools.py',
  'src/interpreter/runner/sandtrap_runner/__init__.py',
  'src/interpreter/runner/sandtrap_runner/aside.py',
  'src/interpreter/runner/sandtrap_runner/awaiting.py',
  'src/interpreter/runner/sandtrap_runner/brief.py',
  'src/interpreter/runner/sandtrap_runner/counting.py',
  'src/interpreter/runner/sandtrap_runner/execution.py',
  'src/interpreter/runner/sandtrap_runner/fresh.py',
  'src/interpreter/runner/sandtrap_runner/install.py',
  'src/interpreter/runner/sandtrap_runner/installed.py',
  'src/interpreter/runner/sandtrap_runner/interruption.py',
  'src/interpreter/runner/sandtrap_runner/keeper.py',
  'src/interpreter/runner/sandtrap_runner/lasting.py',
  'src/interpreter/runner/sandtrap_runner/libc.py',
  'src/interpreter/runner/sandtrap_runner/open_files.py',
  'src/interpreter/runner/sandtrap_runner/outputs.py',
  'src/interpreter/runner/sandtrap_runner/pickling.py',
  'src/interpreter/runner/sandtrap_runner/pickling_types.py',
  'src/interpreter/runner/sandtrap_runner/private_names.py',
  'src/interpreter/runner/sandtrap_runner/project_modules.py',
  'src/interpreter/runner/sandtrap_runner/report.py',
  'src/interpreter/runner/sandtrap_runner/reprs.py',
  'src/interpreter/runner/sandtrap_runner/request.py',
  'src/interpreter/runner/sandtrap_runner/restrictions.py',
  'src/interpreter/runner/sandtrap_runner/rewriting.py',
  'src/interpreter/runner/sandtrap_runner/rich.py',
  'src/interpreter/runner/sandtrap_runner/safe_text.py',
  'src/interpreter/runner/sandtrap_runner/salvage.py',
  'src/interpreter/runner/sandtrap_runner/search_path.py',
  'src/interpreter/runner/sandtrap_runner/showing.py',
  'src/interpreter/runner/sandtrap_runner/state.py',
  'src/interpreter/runner/sandtrap_runner/surroundings.py',
  'src/interpreter/runner/sandtrap_runner/ticks.py',
  'src/interpreter/runner/sandtrap_runner/tracebacks.py',
  'src/interpreter/runner/sandtrap_runner/typed.py',
  'src/interpreter/runner/sandtrap_runner/values.py',
  'src/interpreter/runner/sandtrap_runner/warm.py',
)
rules = files('profiles/rules/toolchains.toml', 'profiles/rules/trust.toml',
              'profiles/rules/installers.toml', 'profiles/rules/settings.toml')
embedded_files = custom_target('embedded_files',
  input: rules + builtin_profiles + python_runner,
  output: 'embedded_files.cpp',
  command: [python, files('scripts/embed_files.py'), '@OUTPUT@', '@INPUT@'],
)

link_args = ['-Wl,--gc-sections', '-Wl,-z,relro,-z,now', static ? '-static-pie' : '-pie']
if static
  # Parts of c-ares, SQLite and OpenSSL that sandtrap never calls refer to these, which would link
  # glibc's loaders of modules.
  foreach name : ['getservbyname', 'getservbyport_r', 'dlopen', 'getaddrinfo', 'gethostbyname']
    link_args += '-Wl,--wrap=@0@,--defsym=__wrap_@0@=abort'.format(name)
  endforeach
endif

subdir('src')

# Only GNU ld is known to place the script's section as it must.
deferring_script = files('src/sys/deferred_relocations.ld')
deferring_args = []
if static and cpp.get_linker_id() == 'ld.bfd'
  deferring_args = ['-Wl,--wrap=_dl_relocate_static_pie',
                    '-Wl,-T,' + meson.current_source_dir() / 'src/sys/deferred_relocations.ld']
endif

sandtrap = executable('sandtrap', main_source,
  dependencies: core,
  link_args: deferring_args,
  link_depends: deferring_script,
  install: true,
)

# For Ubuntu, where it belongs in /etc/apparmor.d.
configure_file(input: 'packaging/apparmor.in', output: 'sandtrap.apparmor',
  configuration: {'binary': get_option('prefix') / get_option('bindir') / 'sandtrap'},
  install_dir: get_option('datadir') / 'sandtrap',
)

product = [sandtrap]
subdir('man')
# What is installed, without the tests that Ninja's default target builds too.
alias_target('product', product)
subdir('completions')
install_data(builtin_profiles, install_dir: get_option('datadir') / 'sandtrap/profiles')

subdir('tests')
