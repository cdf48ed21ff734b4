"""A session keeps its files and variables when this binary takes over from a released keeper."""

import pytest

from harness import processes
from harness.python import S, execute, result_of
from harness.waiting import LONG_SLEEP, wait_until

FILES = "echo project > file; echo scratch > /tmp/file; echo home > ~/file"
VARIABLES = "number = 21\ndef double(n): return 2 * n"


@pytest.fixture(params=["idle", "busy"])
def is_busy(request):
    return request.param == "busy"


@pytest.fixture(autouse=True)
def old_keeper(released, is_busy):
    released("run", *S, "--", "sh", "-ec", FILES)
    released("python", *S, "-c", VARIABLES)
    if is_busy:
        released("run", *S, "--", "sh", "-c", f"sleep {LONG_SLEEP} &")
        wait_until(lambda: processes.states_of("sleep"), "the background process runs")
    else:
        # The warm interpreter is a process too.
        released("session", "stop", "s")
        released("run", *S, "--", "true")
    [keeper] = processes.keepers()
    return keeper


def assert_has_files_and_variables(caller, *session):
    shown = caller.sh("cat file /tmp/file ~/file", *session)
    assert (shown.lines, shown.stderr) == (["project", "scratch", "home"], "")
    python = result_of(caller, "double(number)", *session)["python"]
    assert (python["value"], python["state_lost"], python["not_restored"]) == ("42", False, [])


def assert_keeper_was_replaced(outcome, old_keeper, is_busy):
    """The warning that processes were ended comes only if there were any."""
    assert outcome.status == 0, outcome.stderr
    assert "process" in outcome.stderr if is_busy else outcome.stderr == ""
    wait_until(lambda: old_keeper not in processes.keepers(), "the released keeper has left")
    assert processes.states_of("sleep") == []


def test_run_takes_over_from_a_released_keeper(caller, old_keeper, is_busy):
    outcome = caller.sh("cat file", *S)
    assert outcome.output == "project"
    assert_keeper_was_replaced(outcome, old_keeper, is_busy)
    assert_has_files_and_variables(caller, *S)


def test_python_takes_over_from_a_released_keeper(caller, old_keeper, is_busy):
    outcome = execute(caller, "print(double(number))", *S)
    assert outcome.output == "42"
    assert_keeper_was_replaced(outcome, old_keeper, is_busy)
    assert_has_files_and_variables(caller, *S)


@pytest.mark.parametrize("is_busy", [True])
def test_variables_that_a_released_keeper_had_not_saved_yet_are_kept(caller, released):
    released("python", *S, "-c", "late = 'just now'")
    assert execute(caller, "print(late)", *S).output == "just now"


def test_fs_takes_over_from_a_released_keeper(caller, old_keeper, is_busy):
    outcome = caller.sandtrap("fs", *S, "read", "/tmp/file")
    assert outcome.output == "scratch"
    assert_keeper_was_replaced(outcome, old_keeper, is_busy)
    assert_has_files_and_variables(caller, *S)


def test_export_has_the_files_and_variables_of_a_released_keeper(caller, old_keeper, is_busy):
    snapshot = caller.elsewhere / "snapshot.tar.zst"
    outcome = caller.sandtrap("session", "export", "s", snapshot)
    assert_keeper_was_replaced(outcome, old_keeper, is_busy)
    assert caller.sandtrap("session", "import", "copy", snapshot).status == 0
    assert_has_files_and_variables(caller, "-s", "copy")
    assert_has_files_and_variables(caller, *S)


def test_stop_ends_a_released_keeper_and_keeps_files_and_variables(caller):
    assert caller.sandtrap("session", "stop", "s").status == 0
    wait_until(lambda: not processes.survivors(), "the released keeper has left")
    assert_has_files_and_variables(caller, *S)
