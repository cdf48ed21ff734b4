"""Each caller is in the situation that it claims, so the tests of limits mean what they say."""

import signal
from pathlib import Path

import pytest

from callers import CGROUP_ROOT, Outcome

CONTROLLERS = {"cpu", "memory", "pids"}
USER_SLICE = CGROUP_ROOT / "user.slice/user-1000.slice"
USER_MANAGER = USER_SLICE / "user@1000.service"


def observed_cgroup(caller):
    return CGROUP_ROOT / caller.output_of(["cat", "/proc/self/cgroup"]).removeprefix("0::/")


def writable_cgroups(caller):
    found = caller.output_of(["find", CGROUP_ROOT, "-type", "d", "-writable"])
    return {Path(line) for line in found.splitlines()}


def controllers_in(cgroup):
    return set((cgroup / "cgroup.controllers").read_text().split())


def can_enter_new_cgroup(caller, parent):
    cgroup = parent / "probe"
    caller.output_of(["mkdir", cgroup])
    try:
        return caller.run(["sh", "-c", 'echo $$ >"$0/cgroup.procs"', cgroup]).status == 0
    finally:
        cgroup.rmdir()


def test_streams_arguments_and_status_pass_through(caller, workspace):
    script = 'cat; pwd; printf %s "$1$ADDED" >&2; exit 7'
    outcome = caller.run(
        ["sh", "-c", script, "sh", "a $b %c "], cwd=workspace, env={"ADDED": "d"}, stdin="in\n"
    )
    assert outcome == Outcome(7, f"in\n{workspace}\n", "a $b %c d")


def test_death_by_signal_is_reported(caller):
    assert caller.run(["sh", "-c", "kill -TERM $$"]).status == -signal.SIGTERM


def test_only_root_has_capabilities(caller):
    effective = caller.output_of(["grep", "CapEff", "/proc/self/status"]).split()[1]
    assert (int(effective, 16) != 0) == (caller.uid == 0)


def test_home_and_temporary_directories_are_writable_ext4(caller):
    script = 'for d in "$HOME" /tmp /var/tmp; do test -w "$d" && findmnt -no FSTYPE -T "$d"; done'
    assert caller.output_of(["sh", "-c", script]).split() == ["ext4"] * 3


def test_loopback_is_the_only_network():
    assert [device.name for device in Path("/sys/class/net").iterdir()] == ["lo"]


@pytest.mark.callers("root")
def test_root_has_the_whole_hierarchy_and_no_systemd(caller):
    assert caller.output_of(["id", "-u"]) == "0"
    assert observed_cgroup(caller) == CGROUP_ROOT
    assert controllers_in(CGROUP_ROOT) >= CONTROLLERS
    assert can_enter_new_cgroup(caller, CGROUP_ROOT)
    assert not Path("/run/systemd").exists()


@pytest.mark.callers("delegated")
def test_delegated_user_has_one_subtree(caller):
    subtree = CGROUP_ROOT / "delegated"
    assert caller.output_of(["id", "-u"]) == "1000"
    assert observed_cgroup(caller) == subtree / "shell"
    assert writable_cgroups(caller) == {subtree, subtree / "shell"}
    assert controllers_in(subtree / "shell") == CONTROLLERS
    assert can_enter_new_cgroup(caller, subtree)


@pytest.mark.callers("systemd-root")
def test_root_under_systemd_is_in_a_service(caller):
    assert caller.output_of(["id", "-u"]) == "0"
    assert Path("/proc/1/comm").read_text() == "systemd\n"
    assert observed_cgroup(caller) == CGROUP_ROOT / "system.slice/admin.service"
    assert can_enter_new_cgroup(caller, CGROUP_ROOT)


@pytest.mark.callers("login")
def test_login_gets_a_cgroup_only_by_asking_systemd(caller):
    assert caller.output_of(["id", "-u"]) == "1000"
    scope = observed_cgroup(caller)
    assert scope == USER_SLICE / f"session-{caller.environment['XDG_SESSION_ID']}.scope"
    assert not {scope, USER_SLICE} & writable_cgroups(caller)
    assert not can_enter_new_cgroup(caller, USER_MANAGER)

    assert Path(caller.environment["XDG_RUNTIME_DIR"], "systemd/private").is_socket()
    in_new_scope = ["systemd-run", "--user", "--scope", "--property=Delegate=yes"]
    script = f"cat {CGROUP_ROOT}$(cut -d: -f3 /proc/self/cgroup)/cgroup.controllers"
    assert set(caller.output_of([*in_new_scope, "sh", "-c", script]).split()) >= CONTROLLERS


@pytest.mark.callers("terminal")
def test_terminal_can_make_a_sibling_cgroup(caller):
    assert caller.output_of(["id", "-u"]) == "1000"
    assert observed_cgroup(caller) == USER_MANAGER / "app.slice/terminal.service"
    assert controllers_in(USER_MANAGER) >= CONTROLLERS
    assert can_enter_new_cgroup(caller, USER_MANAGER / "app.slice")


@pytest.mark.callers("service")
def test_service_has_no_way_to_a_cgroup(caller):
    assert caller.output_of(["id", "-u"]) == "1001"
    assert observed_cgroup(caller) == CGROUP_ROOT / "system.slice/runner.service"
    assert writable_cgroups(caller) == set()
    assert "XDG_RUNTIME_DIR" not in caller.environment
    assert not Path("/run/user/1001").exists()
