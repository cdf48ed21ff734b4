subdir('fuzz')

if cpp.has_header('doctest/doctest.h', required: get_option('tests'))
  subdir('unit')
endif

if run_command(python, '-c', 'import pytest, pexpect', check: false).returncode() == 0
  test('e2e', python,
    args: ['-B', '-m', 'pytest', '-ra', '-p', 'no:cacheprovider', meson.current_source_dir() / 'e2e'],
    env: {'SANDTRAP_BIN': sandtrap.full_path()},
    depends: sandtrap,
    suite: 'e2e',
    is_parallel: false,
    timeout: 1800,
  )
endif
