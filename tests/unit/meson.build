# Headers take most of the time to compile, so there is about one file for each folder of src/.
unit_sources = files(
  'base_test.cpp',
  'bpf.cpp',
  'diagnosis_test.cpp',
  'host_test.cpp',
  'launch_test.cpp',
  'main.cpp',
  'network_parsers_test.cpp',
  'network_rules_test.cpp',
  'plan_test.cpp',
  'policy_test.cpp',
  'seccomp_test.cpp',
  'sys_test.cpp',
)

unit_tests = executable('unit-tests', unit_sources,
  dependencies: [core, invariants],
  # Optimising the tests would take far longer than running them does.
  cpp_args: ['-O0', '-U_FORTIFY_SOURCE', '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS'],
  override_options: ['unity=off'],
  build_by_default: false,
)

test('unit', unit_tests, suite: 'unit', timeout: 300)
