"""Each protection of docs/security.md: how to remove it, and the test that must then fail."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Protection:
    test: str  # below tests/
    source: str  # below src/
    code: str
    # Takes the place of the code, which `@` stands for. REMOVED holds while its test runs.
    switch: str = "if (!REMOVED) @"


def name_of(test: str) -> str:
    return test.rpartition("::")[2].partition("[")[0]


def zero(test: str, source: str, code: str) -> Protection:
    return Protection(test, source, code, "(REMOVED ? 0 : @)")


def false(test: str, source: str, code: str) -> Protection:
    return Protection(test, source, code, "(!REMOVED && @)")


def true(test: str, source: str, code: str) -> Protection:
    return Protection(test, source, code, "(REMOVED || @)")


ISOLATION = "e2e/isolation/test_isolation.py::"
SYSCALLS = "e2e/isolation/test_syscalls.py::"
STREAMS = "e2e/streams/test_streams.py::"
MOUNTS = "e2e/view/test_mounts.py::"
WIDENING = MOUNTS + "TestOneRunCannotWidenTheNext::"
TOOLCHAINS = "e2e/view/test_toolchains.py::"
GIT = "e2e/view/test_git_setup.py::"
GIT_WIDENING = GIT + "TestOneRunCannotWidenTheNext::"
CACHES = "e2e/view/test_caches.py::"
TOOLS = "e2e/python/test_tools.py::"
MIRRORS = "e2e/view/test_mirrors.py::"
SECRETS = "e2e/network/test_secrets.py::"
REQUESTS = "e2e/network/test_request_rules.py::"
REQUEST_CHECK = "network/decryption/request_check.cpp"
RULES = "confine/syscall_rules.cpp"

PROTECTIONS = [
    Protection(
        ISOLATION + "test_home_is_out_of_reach[single-unprivileged]",
        "survey/facts.cpp",
        "TRY(survey_mounts(facts, policy));",
        "if (REMOVED) facts.mounts.push_back({MountRule{}, *facts.home}); @",
    ),
    Protection(
        MOUNTS + "TestHide::test_hidden_file_is_unreadable[single-unprivileged-overlay]",
        "plan/guards.cpp",
        "guards.mask(hidden);",
    ),
    true(
        "e2e/isolation/test_mask_renewal.py::"
        "test_hidden_file_in_the_workspace_is_masked_again_after_the_host_replaces_it[single-unprivileged-ro-sed]",
        "supervise/guard_watch.cpp",
        "files_ == before",
    ),
    Protection(
        "e2e/view/test_following.py::"
        "test_hidden_file_that_the_host_replaces_or_creates_stays_hidden[unprivileged-single-overlay]",
        "changes/live_follower.cpp",
        "unmasked_.push_back(std::move(each.path));",
    ),
    Protection(
        "e2e/view/test_following.py::"
        "test_hidden_file_whose_name_the_overlay_knew_as_absent_stays_hidden[root-single-overlay-large]",
        "changes/live_follower.cpp",
        "unmasked_.push_back(std::move(path));",
    ),
    Protection(
        TOOLCHAINS + "test_credentials_within_a_toolchain_appear_empty[single-root-nvm]",
        "plan/guards.cpp",
        "guards.blank(secret, facts.toolchains.settings_for(secret.path));",
    ),
    true(
        CACHES + "test_profiles_for_generated_code_get_no_build_caches[unprivileged]",
        "survey/toolchains.cpp",
        "search_.with_build_caches",
    ),
    true(
        GIT + "TestSettings::test_preferences_pass_and_credentials_do_not[unprivileged]",
        "survey/git_setup.cpp",
        "git::may_be_shared(setting)",
    ),
    Protection(
        GIT + "TestSettings::test_preferences_pass_and_credentials_do_not[root]",
        "git/harmless.cpp",
        "bool shows_no_secret(std::string_view value) {",
        "@ if (REMOVED) return true;",
    ),
    Protection(
        "e2e/view/test_search_path.py::"
        "test_directory_on_path_is_read_only_and_without_its_secrets[single-root]",
        "survey/program_directories.cpp",
        "result_.secret_patterns.push_back(path.str());",
    ),
    Protection(
        MIRRORS + "test_settings_keep_the_mirror_and_lose_the_credentials[single-root]",
        "survey/settings_files.cpp",
        "return allowed_settings(parse_settings(text, rule.format), rule.keys);",
        "if (REMOVED) return parse_settings(text, rule.format); @",
    ),
    Protection(
        MIRRORS + "test_settings_keep_the_mirror_and_lose_the_credentials[single-unprivileged]",
        "survey/credentials.cpp",
        "const std::string unescaped = with_plain_marks(text);",
        "if (REMOVED) return std::string(text); @",
    ),
    false(
        MIRRORS + "test_token_in_the_path_of_a_mirror_is_withheld[unprivileged]",
        "survey/credentials.cpp",
        "looks_like_token(parts[at])",
    ),
    Protection(
        MIRRORS + "test_named_certificates_come_without_their_keys[single-root]",
        "survey/credentials.cpp",
        "std::string certificates;",
        "if (REMOVED) return std::string(pem); @",
    ),
    true(
        "e2e/view/test_ssh_agent.py::test_agent_and_known_hosts_are_shown_and_no_private_key[single-unprivileged]",
        "survey/ssh_agent.cpp",
        "is_public_key(file)",
    ),
    Protection(
        ISOLATION + "test_only_scratch_space_and_the_workspace_are_writable[single-root]",
        "confine/root.cpp",
        'TRY(sys::restrict_tree(TRY(sys::open_at(AT_FDCWD, "/", O_PATH)).get(), {}));',
    ),
    true(
        MOUNTS + "test_ro_shows_a_directory_without_write_access[single-unprivileged]",
        "confine/root.cpp",
        "is_writable(access)",
    ),
    Protection(
        "e2e/isolation/test_lifetime.py::test_host_is_byte_for_byte_the_same_after_a_run[single-root-overlay]",
        "plan/layout.cpp",
        "must_copy ? WorkspaceMode::copy : policy.workspace_mode",
        "(REMOVED ? WorkspaceMode::rw : @)",
    ),
    Protection(
        CACHES + "test_caches_are_warm_and_cannot_be_poisoned[single-unprivileged]",
        "plan/layout.cpp",
        "if (is_mounted_writable(cache, facts)) return;",
        "if (REMOVED && cache.is_directory()) return view.add({same_path_inside(cache.path), "
        "step::Bind{cache.path, Access::read_write}}, Role::toolchain); @",
    ),
    Protection(
        "e2e/view/test_git.py::test_rw_keeps_hooks_and_config_read_only[unprivileged-project-config]",
        "plan/guards.cpp",
        "freeze(file.path, false);",
    ),
    Protection(
        "e2e/isolation/test_environment.py::test_environment_is_clean[single-unprivileged]",
        "plan/user.cpp",
        "add_requested_variables(inside, policy, outside);",
        'if (REMOVED) pass_variables(inside, {"*"}, outside); @',
    ),
    Protection(
        "e2e/isolation/test_environment.py::test_init_shows_none_of_the_callers_arguments[single-unprivileged]",
        "confine/identity.cpp",
        "::explicit_bzero(*argument, std::strlen(*argument));",
    ),
    Protection(
        ISOLATION + "test_init_cannot_be_inspected[single-unprivileged-environ]",
        "confine/identity.cpp",
        'TRY(checked(::prctl(PR_SET_DUMPABLE, 0), "become non-dumpable"));',
    ),
    zero(
        ISOLATION + "test_host_process_cannot_be_signalled[single-unprivileged]",
        "confine/namespaces.cpp",
        "CLONE_NEWPID",
    ),
    # Without that namespace, the kernel refuses a fresh /proc.
    false(
        ISOLATION + "test_host_process_cannot_be_signalled[single-unprivileged]",
        "confine/root.cpp",
        "std::ranges::any_of(plan.steps, &Step::is<step::Proc>)",
    ),
    zero(
        ISOLATION + "test_every_namespace_is_new[single-unprivileged]",
        "confine/namespaces.cpp",
        "CLONE_NEWIPC",
    ),
    false(
        ISOLATION + "test_loopback_service_needs_the_host_network[single-unprivileged]",
        "inside/pending_command.cpp",
        "plan.network == NetworkMode::none",
    ),
    Protection(
        SYSCALLS + "test_unusual_socket_family_is_refused[single-root-uevent]",
        RULES,
        "restrict_sockets(table);",
        'if (REMOVED) table.set("socket socketpair", kAllow); else @',
    ),
    Protection(
        SECRETS + "test_command_has_a_placeholder_and_the_server_gets_the_value[session-root]",
        "plan/user.cpp",
        "outside.withhold(policy.network_rules.secrets);",
    ),
    Protection(
        SECRETS + "test_profile_gives_a_file_and_several_hosts[unprivileged]",
        "survey/protected_paths.cpp",
        "if (secret.file) TRY(add_unless_missing(found.hidden, *secret.file));",
    ),
    true(
        SECRETS + "test_placeholder_is_replaced_for_no_other_host[single-unprivileged]",
        "network/decryption/decryptor.cpp",
        "may_go_to(secret, destination)",
    ),
    true(
        "e2e/network/test_decrypted_http.py::"
        "test_smuggled_request_gets_no_secret[single-unprivileged]",
        REQUEST_CHECK,
        "names_destination(each)",
    ),
    true(
        SECRETS + "test_secret_is_not_sent_over_plain_http[single-unprivileged]",
        REQUEST_CHECK,
        "context_.is_encrypted",
    ),
    Protection(
        SECRETS + "test_secret_is_not_sent_to_an_unverified_server[unprivileged-untrusted]",
        "network/decryption/decryptor.cpp",
        "::SSL_CTX_set_verify(for_servers_.get(), SSL_VERIFY_PEER, nullptr);",
    ),
    true(
        REQUESTS + "test_only_matching_requests_reach_the_server[single-unprivileged]",
        REQUEST_CHECK,
        "covers_request(rule, request_.method, *path, query)",
    ),
    false(
        REQUESTS + "test_limited_host_is_not_reached_through_another_name[unprivileged]",
        "network/name_filter.cpp",
        "is_limited_to_requests(*rules_, named)",
    ),
    Protection(
        ISOLATION + "test_descriptors_are_not_inherited[single-unprivileged]",
        "inside/init.cpp",
        "TRY(settings_.close_all_others());",
    ),
    Protection(
        STREAMS + "test_input_file_cannot_be_changed[single-unprivileged-write]",
        "supervise/streams/input.cpp",
        "sys::restricted_clone(place.get(), {})",
        "(REMOVED ? sys::clone_tree(place.get()) : @)",
    ),
    Protection(
        STREAMS + "test_input_pipe_cannot_be_written[single-root]",
        "supervise/streams/streams.cpp",
        "inputs_.push_back(TRY(stand_in_for_input(fd, file.st_mode)));",
        "if (REMOVED) return StreamSource{.fd = fd}; @",
    ),
    Protection(
        STREAMS + "test_output_pipe_cannot_be_read[single-unprivileged]",
        "supervise/streams/streams.cpp",
        "sink = TRY(sys::duplicate(fd));",
        "if (REMOVED) return StreamSource{.fd = fd}; @",
    ),
    false(
        STREAMS + "test_directory_as_a_stream_is_refused[single-unprivileged]",
        "supervise/streams/streams.cpp",
        "S_ISDIR(status.st_mode)",
    ),
    Protection(
        "e2e/streams/test_terminal.py::test_command_has_a_private_controlling_terminal[single-unprivileged]",
        "supervise/streams/streams.cpp",
        "const sys::FileStatus status = TRY(sys::status_of(fd));",
        "@ if (REMOVED && ::isatty(fd) == 1) return Description{local_connection, status};",
    ),
    Protection(
        SYSCALLS + "test_terminal_injection_gets_eperm[single-unprivileged-high-bits-TIOCSTI]",
        RULES,
        "forbid_terminal_injection(table);",
        'if (REMOVED) table.set("ioctl", kAllow); else @',
    ),
    Protection(
        "e2e/changes/test_changes.py::"
        "test_terminal_is_told_and_gets_colour_but_no_escape_of_the_commands[unprivileged]",
        "cli/diff_printer.cpp",
        r"""join(split(line, '\t'), "\t", printable)""",
        "(REMOVED ? std::string(line) : @)",
    ),
    Protection(
        "e2e/command_line/test_bad_input.py::"
        "TestCommandLine::test_control_characters_in_an_error_are_escaped[unprivileged]",
        "cli/console.cpp",
        "printable(error.message)",
        "(REMOVED ? error.message : @)",
    ),
    Protection(
        ISOLATION + "test_command_has_no_privileges[single-unprivileged-default]",
        "inside/pending_command.cpp",
        "TRY(empty_bounding_set());",
    ),
    Protection(
        SYSCALLS + "test_unshare_cannot_make_a_user_namespace[single-unprivileged]",
        RULES,
        "restrict_namespaces(table, plan.nested);",
        "restrict_namespaces(table, plan.nested || REMOVED);",
    ),
    Protection(
        SYSCALLS + "test_call_with_a_fallback_gets_enosys[single-unprivileged-io_uring_setup]",
        RULES,
        "rules_.resize(index + 2, {error(ENOSYS), {}});",
        "rules_.resize(index + 2, {REMOVED ? kAllow : error(ENOSYS), {}});",
    ),
    Protection(
        "e2e/isolation/test_lifetime.py::test_killing_sandtrap_ends_everything_inside[single-unprivileged]",
        "inside/init.cpp",
        "TRY(reaper.serve(command.pid()));",
        "if (REMOVED) { ::prctl(PR_SET_PDEATHSIG, 0); siginfo_t end; "
        "::waitid(P_ALL, 0, &end, WEXITED | WNOWAIT); } @",
    ),
    Protection(
        "guest/test_limits.py::test_cgroup_refuses_a_fork_beyond_the_limit[single-root]",
        "supervise/limits/cgroup.cpp",
        'TRY(set("pids.max", limits.tasks->value));',
    ),
    Protection(
        "e2e/limits/test_supervisor_limits.py::test_allocator_is_stopped_soon_after_the_limit[single-root]",
        "supervise/limits/resource_watch.cpp",
        "if (used > limit) end_run(LimitKind::memory);",
    ),
    false(
        "e2e/limits/test_supervisor_limits.py::"
        "test_enforce_cgroup_refuses_to_run_without_one[unprivileged]",
        "app/run.cpp",
        "policy.enforce == Enforce::cgroup",
    ),
    Protection(
        WIDENING + "test_mount_source_follows_no_link_out_of_the_workspace",
        "survey/facts.cpp",
        "TRY(facts.untrusted.refuse_escape(mount.source));",
    ),
    false(
        GIT_WIDENING + "test_settings_that_a_sandbox_could_write_lead_to_no_file[unprivileged]",
        "survey/git_setup.cpp",
        "facts.untrusted.could_have_made(*file)",
    ),
    true(
        GIT_WIDENING
        + "test_separate_git_directory_of_another_work_tree_is_not_shown[unprivileged]",
        "git/repository.cpp",
        "serves_work_tree(named->path, work_tree.path)",
    ),
    Protection(
        WIDENING + "test_sandtraps_own_directory_is_masked_in_every_mount",
        "plan/guards.cpp",
        "guards.mask(own);",
    ),
    Protection(
        "e2e/command_line/test_config.py::"
        "test_config_that_is_linked_into_the_workspace_cannot_be_written[single-unprivileged]",
        "survey/protected_paths.cpp",
        "found.own_directories.push_back(TRY(sys::resolve(*config)));",
        "{ if (!REMOVED) @ }",
    ),
    Protection(
        WIDENING + "test_running_binary_is_read_only",
        "plan/guards.cpp",
        "freeze(*facts.own_binary, false);",
    ),
    false(
        "e2e/view/test_homes.py::test_snapshot_leaves_a_lasting_home_out[unprivileged]",
        "session/snapshot/snapshot_writer.cpp",
        "session.info().policy.home.has_value()",
    ),
    true(
        "e2e/changes/test_trust.py::test_applying_changes_holds_a_hook[single-unprivileged]",
        "changes/apply.cpp",
        "options.trust",
    ),
    Protection(
        TOOLS + "test_tool_faults_have_codes_and_harm_nothing[unprivileged]",
        "tools/server.cpp",
        'find_violation(tool->input_schema, request.input, "input")',
        "(REMOVED ? std::nullopt : @)",
    ),
    Protection(
        TOOLS + "test_a_bad_tool_declaration_is_refused_at_load"
        '[unprivileged-command = ["{workspace}/tool"]-could have written]',
        "tools/program.cpp",
        "if (!path) continue;",
        "if (REMOVED) continue; @",
    ),
    Protection(
        TOOLS + "test_a_tool_gets_no_variable_that_leads_where_the_sandbox_writes[unprivileged]",
        "tools/program.cpp",
        "const bool is_list = is_list_of_paths(name, value, host);",
        "if (REMOVED) return std::string(value); @",
    ),
    false(
        "e2e/isolation/test_save_profile.py::TestProfileIsOnlyAProposal::test_secrets_the_home_directory_and_writes_are_comments[unprivileged]",
        "app/proposed_profile.cpp",
        "!risk.empty()",
    ),
    true(
        "e2e/sessions/test_sessions.py::TestKeeper::test_nothing_inside_reaches_the_keeper[single-unprivileged]",
        "session/keeper/keeper.cpp",
        "is_owner_outside_any_sandbox(channel.fd())",
    ),
    Protection(
        ISOLATION + "test_root_cannot_change_the_kernels_part_of_proc[single-root]",
        "confine/proc.cpp",
        "TRY(sys::set_read_only(proc, true));",
    ),
    Protection(
        ISOLATION + "test_root_cannot_leave_a_setuid_file_on_the_host[single-root-chmod]",
        RULES,
        "forbid_privileged_files(table, plan.nested);",
    ),
]

# Their tests run under tests/in-container.
OBJECTS = "e2e/isolation/test_host_objects.py::"
LANDLOCK = "e2e/isolation/test_landlock.py::"
SOCKETS = "supervise/landlock/socket_calls.cpp"
LANDLOCK_PROTECTIONS = [
    Protection(
        ISOLATION + "test_no_path_leads_out_of_the_workspace[single-root-link]",
        "confine/ruleset.cpp",
        "return landlock::enter(ruleset);",
        "if (REMOVED) return {}; @",
    ),
    Protection(
        LANDLOCK + "TestWorkspace::test_it_is_a_copy_and_the_original_is_read_only[root-single]",
        "confine/ruleset.cpp",
        "holes.push_back(other.path);",
    ),
    false(
        OBJECTS + "test_host_file_cannot_be_changed_in_any_way[single-root-unseen]",
        "supervise/landlock/metadata_calls.cpp",
        "!may_write(right)",
    ),
    true(
        OBJECTS + "test_host_file_cannot_be_changed_in_any_way[single-root-read-only]",
        "supervise/landlock/metadata_calls.cpp",
        "family == kSockets",
    ),
    Protection(
        LANDLOCK + "TestWorkspace::test_writable_work_tree_keeps_its_hooks_and_settings[root]",
        "plan/grants.cpp",
        "right = Right::guarded;",
    ),
    Protection(
        LANDLOCK
        + "TestWorkspace::test_writable_work_tree_takes_sockets_except_among_its_hooks[root]",
        "confine/ruleset.cpp",
        "kRead | kReachSocket",
        "@ | (REMOVED ? kMakeSocket : 0)",
    ),
    false(
        OBJECTS + "test_no_protocol_reaches_a_server_of_the_host[single-root]",
        SOCKETS,
        "!listeners_.serves(dialled)",
    ),
    false(
        OBJECTS + "test_second_thread_gains_nothing_by_rewriting_arguments[single-root]",
        SOCKETS,
        "right < Grant::Right::read",
    ),
    Protection(
        OBJECTS + "test_no_protocol_reaches_a_server_of_the_host[single-unprivileged]",
        SOCKETS,
        "TRY(mute(socket.get()));",
    ),
    true(
        OBJECTS + "test_no_protocol_reaches_a_server_of_the_host[session-root]",
        "supervise/landlock/udp_calls.cpp",
        "is_own(recipient)",
    ),
    true(
        OBJECTS + "test_socket_that_a_failed_bind_has_untied_opens_no_way[single-root]",
        "supervise/landlock/udp_calls.cpp",
        "is_tied_to_loopback(socket)",
    ),
    Protection(
        OBJECTS + "test_udp_server_cannot_take_the_datagrams_of_the_hosts[single-root]",
        SOCKETS,
        "socket != nullptr && socket->is_stream",
        "(REMOVED ? socket != nullptr : (@))",
    ),
    Protection(
        OBJECTS + "test_no_option_makes_the_kernel_send_to_another_address[single-root]",
        RULES,
        "mediate_socket_options(table);",
    ),
    Protection(
        OBJECTS + "test_host_process_is_out_of_reach[single-unprivileged]",
        "supervise/landlock/process_calls.cpp",
        "if (pid != 0) TRY(check_is_commands(pid));",
    ),
    false(
        "e2e/sessions/test_sessions.py::TestKeeper::test_nothing_inside_reaches_the_keeper[single-root]",
        SOCKETS,
        "type_of_socket(socket.fd.get()) == SOCK_SEQPACKET",
    ),
    Protection(
        OBJECTS + "test_ipc_objects_of_the_host_are_out_of_reach[single-root]",
        RULES,
        'table.mediate("shmat shmctl shmget");',
    ),
    Protection(
        LANDLOCK + "test_nothing_outlives_a_killed_process_of_sandtraps[root-init]",
        "supervise/landlock/warden.cpp",
        "sys::end_descendants();",
    ),
    Protection(
        LANDLOCK + "test_only_the_commands_own_files_leave_dev_shm[root]",
        "supervise/landlock/shm_files.cpp",
        "TRY(record_shm_file(plan, file->get()));",
    ),
    Protection(
        LANDLOCK + "TestLimits::test_disk_limit_ends_the_run[root-/dev/shm]",
        "supervise/limits/resource_watch.cpp",
        "in_other_tmpfs_()",
        "(REMOVED ? Bytes() : @)",
    ),
    Protection(
        LANDLOCK + "TestLimits::test_disk_limit_ends_the_run[unprivileged-locked]",
        "sys/tree.cpp",
        "locked == LockedDirectories::entered",
        "(!REMOVED && @)",
    ),
]
PROTECTIONS += LANDLOCK_PROTECTIONS
LANDLOCK_TESTS = [protection.test for protection in LANDLOCK_PROTECTIONS]

TESTS = list(dict.fromkeys(protection.test for protection in PROTECTIONS))
