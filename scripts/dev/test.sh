# shellcheck shell=bash
# The part of ./dev that tests and measures.

# Clang builds with sanitizers in half of GCC's time.
configure_sanitizers() {
    local compiler=${CXX:-c++} c_compiler=${CC:-cc}
    if [[ $(llvm_tool clang) == "clang-$llvm_version" ]]; then
        need_packages "${clang_packages[@]}"
        compiler=clang++-$llvm_version c_compiler=clang-$llvm_version
    fi
    CC=$c_compiler CXX=$compiler configure build/sanitize --buildtype=plain -Dwerror=true \
        -Db_sanitize=address,undefined -Db_lundef=false -Dstatic=disabled
}

wrapper=()

# run_end_to_end BUILD_DIRECTORY ARGUMENT... Many tests wait, so there are more workers than cores.
run_end_to_end() {
    ninja -C "$1" product
    offer_node_packages tests/e2e/mcp_client
    offer_node_packages src/typescript
    offer_uv
    offer_actionlint
    offer_recent_git
    SANDTRAP_BIN=$project/$1/sandtrap "${wrapper[@]}" "$python" -m pytest -n 3 -ra "${@:2}"
}

readonly landlock_tests=(tests/e2e/isolation/test_{host_objects,landlock,isolation,lifetime}.py)

# The same arguments. In a container, it is no different.
run_under_landlock() {
    local wrapper=("$project/tests/in-container")
    run_end_to_end "$@"
}

has_both_isolations() {
    [[ $(build/sandtrap doctor --json | "$python" -c '
import json, sys
checks = json.load(sys.stdin)["checks"]
print(checks["user_namespaces"]["status"], checks["landlock"]["status"])') == "ok ok" ]]
}

test_on_this_machine() {
    need_packages "${build_packages[@]}" "${test_packages[@]}" "$@"
    build_release -Dwerror=true
    configure_sanitizers
    UBSAN_OPTIONS=print_stacktrace=1 meson test -C build/sanitize --suite unit --print-errorlogs
    run_end_to_end build tests/e2e tests/removal/test_listing.py tests/fuzz
    if has_both_isolations; then
        run_under_landlock build "${landlock_tests[@]}" -k 'not (root and (session or warm))'
        SANDTRAP_TEST_LANDLOCK_ABI=3 run_under_landlock build "${landlock_tests[0]}" -k 'single and root'
    fi
    "$python" tests/soak/soak.py --sandtrap build/sandtrap --short
}

test_in_guest() {
    test_on_this_machine "${guest_packages[@]}"
    SANDTRAP_BIN=$project/build/sandtrap tests/guest/run
}

test_old_kernel() {
    need_packages "${build_packages[@]}" "${test_packages[@]}" "${guest_packages[@]}"
    build_release
    SANDTRAP_BIN=$project/build/sandtrap SANDTRAP_GUEST_TIMEOUT=1800 tests/guest/run --core
}

test_workflows() {
    need_packages "${build_packages[@]}" "${test_packages[@]}" "${workflow_packages[@]}"
    # Debian 12's plain cargo is too old for a sparse registry.
    if apt_offers cargo-web; then need_packages cargo-web; else need_packages cargo; fi
    offer_node_packages tests/workflows/node_tools
    offer_python_frameworks
    build_release
    run_end_to_end build tests/workflows
}

test_landlock() {
    local abi
    need_packages "${guest_packages[@]}"
    local wrapper=("$project/tests/in-container")
    test_workflows
    run_end_to_end build tests/e2e
    for abi in 3 4; do
        SANDTRAP_TEST_LANDLOCK_ABI=$abi run_end_to_end build tests/e2e/isolation
    done
    SANDTRAP_BIN=$project/build/sandtrap SANDTRAP_GUEST_KERNEL=6.12 SANDTRAP_GUEST_TIMEOUT=3600 \
        tests/guest/run --only plain --in-container "${landlock_tests[@]}"
}

test_agents() {
    need_packages "${build_packages[@]}" "${test_packages[@]}"
    offer_node_packages tests/agents/coding_agents
    build_release
    # In one process, since only one that has no threads can enter a user namespace.
    run_end_to_end build -n 0 tests/agents
}

test_faults() {
    need_packages "${build_packages[@]}" "${test_packages[@]}"
    build_release
    export SANDTRAP_TEST_FAULTS=all
    run_end_to_end build -rP tests/e2e/isolation/test_faults.py
    if has_both_isolations; then run_under_landlock build -rP tests/e2e/isolation/test_faults.py; fi
}

test_removal() {
    need_packages "${build_packages[@]}" "${test_packages[@]}" "${guest_packages[@]}"
    "$python" tests/removal/prepare.py build/removal/source
    [[ -e build/removal/build/build.ninja ]] ||
        meson setup build/removal/build build/removal/source --buildtype=plain
    ninja -C build/removal/build sandtrap
    SANDTRAP_BIN=$project/build/removal/build/sandtrap SANDTRAP_GUEST_TIMEOUT=2400 \
        SANDTRAP_GUEST_KERNEL=6.12 tests/guest/run --only plain -rP tests/removal/test_removal.py
}

test_with_sanitizers() {
    need_packages "${build_packages[@]}" "${test_packages[@]}"
    configure_sanitizers
    SANDTRAP_TEST_PATIENCE=4 run_end_to_end build/sanitize tests/e2e
}

test_arm64() {
    local emulator
    build_arm64
    emulator=$(recent_arm64_emulator)
    ninja -C build/arm64 tests/unit/unit-tests
    # Without addresses of its own, the heap can meet QEMU's mappings, and glibc then aborts.
    "$emulator" -R 16G build/arm64/tests/unit/unit-tests
}

test_fresh_debian() {
    need_packages debootstrap git
    "$project/dev" package
    as_root scripts/try-fresh-debian build/packages
}

verb_test() {
    case $* in
    "") test_on_this_machine ;;
    --guest) test_in_guest ;;
    --old-kernel) test_old_kernel ;;
    --workflows) test_workflows ;;
    --agents) test_agents ;;
    --landlock) test_landlock ;;
    --faults) test_faults ;;
    --removal) test_removal ;;
    --sanitize) test_with_sanitizers ;;
    --arm64) test_arm64 ;;
    --fresh) test_fresh_debian ;;
    *) fail "test takes at most one of its options: see ./dev help" ;;
    esac
}

verb_soak() {
    need_packages "${build_packages[@]}"
    build_release
    "$python" tests/soak/soak.py --sandtrap build/sandtrap "$@"
}

verb_bench() {
    need_packages "${build_packages[@]}" "${bench_packages[@]}"
    build_release
    "$python" tests/bench --sandtrap build/sandtrap "$@"
}

verb_fuzz() {
    need_packages "${build_packages[@]}" "${clang_packages[@]}"
    CC=clang-$llvm_version CXX=clang++-$llvm_version configure build/fuzz -Dfuzz=true \
        -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 -Dstatic=disabled
    ninja -C build/fuzz tests/fuzz/fuzzer
    if (($# < 2)) || [[ " $* " == *" plain_data "* ]]; then need_atheris; fi
    tests/fuzz/run build/fuzz "$@"
}
