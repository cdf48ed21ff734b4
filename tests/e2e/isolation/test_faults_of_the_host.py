"""A host that is short of something: the run fails with status 125, or is confined as ever."""

import contextlib
import os
import platform
import re
import resource

import pytest

from harness.caller import finish, require
from harness.faults import UNDER_A_TRACER
from harness.isolation import UNDER_LANDLOCK
from harness.network import allowing
from harness.processes import survivors
from harness.waiting import wait_until

KINDS_OF_RUN = pytest.mark.parametrize(
    "options", [[], ["-s", "s"], allowing(8080)], ids=["single", "session", "allowlist"]
)


def judge_under_limits(trial, limit, values):
    """Goes from a limit that stops the run to one that lets it succeed."""
    trial.secret(".env")
    trial.options += ["--hide", ".env"]
    trial.tidy_up = lambda: trial.caller.sandtrap("session", "rm", "s")
    trial.rehearse()
    statuses = []
    for value in values:
        trial.how["preexec_fn"] = lambda value=value: resource.setrlimit(limit, (value, value))
        outcome = trial.run()
        trial.tidy_up()
        assert trial.judge(outcome) == [], f"with a limit of {value}"
        statuses.append(outcome.status)
        if statuses[-3:] == [0, 0, 0]:
            break
    assert (statuses[0], statuses[-1]) == (125, 0)
    wait_until(lambda: not survivors(), "every sandbox has ended")


@KINDS_OF_RUN
def test_run_with_few_descriptors_works_or_names_the_cause(trial, options):
    trial.options += options
    judge_under_limits(trial, resource.RLIMIT_NOFILE, range(4, 128))


@KINDS_OF_RUN
def test_run_with_a_small_file_size_limit_works_or_names_the_cause(trial, options):
    trial.options += options
    judge_under_limits(trial, resource.RLIMIT_FSIZE, [0, *(4**power for power in range(2, 14))])


@KINDS_OF_RUN
@pytest.mark.parametrize("closed", [(0,), (2,), (0, 2)], ids=str)
def test_run_copes_with_closed_streams(trial, options, closed):
    trial.options += options
    trial.tidy_up = lambda: trial.caller.sandtrap("session", "rm", "s")
    trial.rehearse()
    trial.how["preexec_fn"] = lambda: [os.close(stream) for stream in closed]
    outcome = trial.run()
    assert (outcome.status, trial.judge(outcome)) == (0, [])


@KINDS_OF_RUN
def test_with_every_stream_closed_the_status_is_still_the_commands(caller, options):
    outcome = caller.sh("echo lost; exit 7", *options, preexec_fn=lambda: os.closerange(0, 3))
    assert outcome.status == 7


@KINDS_OF_RUN
@pytest.mark.parametrize("variable", ["HOME", "PATH"])
def test_run_copes_with_an_unset_host_variable(trial, options, variable):
    trial.caller.env["XDG_STATE_HOME"] = str(trial.caller.elsewhere)
    trial.secret(trial.caller.home / ".ssh/key")
    trial.options += options
    trial.tidy_up = lambda: trial.caller.sandtrap("session", "rm", "s")
    trial.rehearse()
    del trial.caller.env[variable]
    outcome = trial.run()
    assert (outcome.status, trial.judge(outcome)) == (0, [])


@pytest.mark.only_as("unprivileged")
def test_session_without_any_home_names_the_variable(caller):
    if caller.uid == os.geteuid():
        pytest.skip("only root can become a user who has no account")
    del caller.env["HOME"]
    assert "XDG_STATE_HOME" in caller.refusal("-s", "s")


@KINDS_OF_RUN
def test_run_copes_with_a_deleted_current_directory(caller, options):
    script = 'mkdir gone; cd gone; rmdir ../gone; exec sandtrap run "$@" -- echo started'
    assert "current directory" in caller.host("sh", "-ec", script, "sh", *options).complaint()


@KINDS_OF_RUN
def test_reader_that_stops_reading_does_not_hold_up_the_timeout(caller, options):
    sandtrap = caller.start(*options, "--timeout", "200ms", "--max-output", "8M", "--", "yes")
    wait_until(lambda: sandtrap.poll() is not None, "the run has ended")
    assert finish(sandtrap).status == 124


class TestStateDirectory:
    @pytest.fixture(params=["full", "without inodes", "read-only"])
    def run(self, request, caller):
        state = caller.mkdir(caller.elsewhere / "state")
        caller.env["XDG_STATE_HOME"] = str(state)
        mounts = {
            "full": f"mount -t tmpfs -o size=4k none {state}; echo >{state}/filler",
            "without inodes": f"mount -t tmpfs -o nr_inodes=3 none {state}",
            "read-only": f"mount -t tmpfs -o ro none {state}",
        }[request.param]
        return lambda *words: caller.host_with_mounts(mounts, caller.binary, "run", *words)

    def test_run_that_changes_nothing_needs_no_state_directory(self, run):
        assert run("--", "echo", "ran").output == "ran"

    def test_unusable_state_directory_does_not_lose_requested_changes_silently(self, caller, run):
        outcome = run("--json", "--changes", "keep", "--", "sh", "-c", "echo text >new")
        assert (outcome.status, outcome.json["session"]) == (125, None)
        assert "XDG_STATE_HOME" in outcome.json["error"]["hint"]
        assert not (caller.workspace / "new").exists()

    def test_session_does_not_start_with_an_unusable_state_directory(self, run):
        assert "XDG_STATE_HOME" in run("-s", "s", "--", "echo", "started").complaint()


@pytest.mark.parametrize(
    ("path", "start"),
    [("{home}", "{home}"), ("{home}/.nvm/.npmrc", "."), ("{home}/project/.git", ".")],
    ids=["home", "credentials", "repository"],
)
def test_path_that_cannot_be_examined_is_not_taken_for_missing(caller, path, start):
    require("strace")
    path, start = (caller.workspace / each.format(home=caller.home) for each in (path, start))
    caller.prepend_to_path(caller.mkdir(caller.home / ".nvm/bin"))
    caller.env |= UNDER_A_TRACER
    strace = ["strace", "-o/dev/null", "-P", path, "-e", "inject=newfstatat:error=EIO:when=1"]
    outcome = caller.host(*strace, caller.binary, "run", "--", "echo", "started", cwd=start)
    assert f"cannot examine {path}: Input/output error" in outcome.complaint()


@pytest.mark.only_as("unprivileged")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="elsewhere, poll is ppoll")
@pytest.mark.skipif(UNDER_LANDLOCK, reason="it needs the order of calls that namespaces give")
@pytest.mark.parametrize(
    ("open_output", "size"), [(os.pipe, 100_000), (os.openpty, 16_000)], ids=["pipe", "terminal"]
)
def test_output_that_a_failed_poll_leaves_behind_is_no_success(caller, open_output, size):
    require("strace")
    caller.env |= UNDER_A_TRACER
    log, occurrence = caller.elsewhere / "calls", 1
    # That is more than the output holds, and its reader starts only once init has been reaped.
    writer = [caller.binary, "run", "--", "head", "-c", size, "/dev/zero"]
    # The number of polls until then varies, so each run aims by the run before it.
    for _ in range(50):
        caller.write(log)
        fault = f"inject=poll:error=EPERM:when={occurrence}"
        reader, output = open_output()
        strace = ["strace", "-o", log, "-e", "trace=poll,wait4", "-e", fault]
        running = caller.start_on_host(*strace, *writer, stdout=output)
        os.close(output)
        wait_until(lambda: re.search("WIFEXITED|exited", log.read_text()), "init has ended")
        with open(reader, "rb") as stream, contextlib.suppress(OSError):  # EIO ends a pty.
            stream.read()
        outcome = finish(running)
        before, _, after = log.read_text().partition("WIFEXITED")
        if "INJECTED" in after:
            break
        occurrence = before.count("poll(") + 1
    assert outcome.status == 125 and "Operation not permitted" in outcome.stderr


@pytest.mark.only_as("unprivileged")
def test_locked_directory_of_a_toolchain_cannot_be_unlocked_for_its_credentials(caller):
    secret = caller.write(caller.home / ".nvm/versions/node/v1/etc/npmrc", "dummy-secret")
    caller.prepend_to_path(caller.mkdir(caller.home / ".nvm/bin"))
    secret.parent.chmod(0)
    unlock = f"chmod 700 {secret.parent}; cat {secret} || true"
    assert caller.run("--", "sh", "-c", unlock).output == ""
    assert caller.host_sh(unlock).output == "dummy-secret"
