invariants = declare_dependency(sources: files('invariants.cpp', 'mcp_invariants.cpp'), include_directories: '.')

if get_option('fuzz')
  foreach target : ['dns', 'tls', 'http', 'mcp']
    executable('fuzz-' + target, 'targets.cpp',
      dependencies: [core, invariants],
      link_args: ['-fsanitize=fuzzer', '-Wl,--defsym=LLVMFuzzerTestOneInput=fuzz_' + target],
    )
  endforeach
endif
