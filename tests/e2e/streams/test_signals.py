"""Signals sent to sandtrap reach the command, which decides what happens."""

import os
import signal

import pytest

from harness.caller import Outcome, finish, next_line
from harness.processes import descendants, states_of
from harness.waiting import LONG_SLEEP, wait_until

REPORT_SIGNALS = f"""
import signal
wanted = {{signal.SIGINT, signal.SIGTERM}}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while info := signal.sigtimedwait(wanted, {LONG_SLEEP}):
    print(signal.Signals(info.si_signo).name, flush=True)
    if info.si_signo == signal.SIGTERM:
        break
"""


def start_when_ready(caller, *command):
    sandtrap = caller.start("--", *command)
    assert next_line(sandtrap) == b"ready\n"
    return sandtrap


@pytest.mark.parametrize(
    "name", [pytest.param("TERM", marks=pytest.mark.core), "INT", "HUP", "QUIT", "USR1", "USR2"]
)
def test_signal_is_forwarded_to_the_commands_handler(caller, name):
    script = f"trap 'echo saved; exit 7' {name}; echo ready; sleep {LONG_SLEEP} & wait"
    sandtrap = start_when_ready(caller, "sh", "-c", script)
    sandtrap.send_signal(signal.Signals[f"SIG{name}"])
    assert finish(sandtrap) == Outcome(7, "saved\n", "")


def test_unhandled_signal_ends_the_command(caller):
    sandtrap = start_when_ready(caller, "sh", "-c", f"echo ready; exec sleep {LONG_SLEEP}")
    sandtrap.terminate()
    assert finish(sandtrap).status == 128 + signal.SIGTERM
    assert descendants() == []


def test_signal_to_sandtraps_process_group_arrives_once(caller):
    sandtrap = start_when_ready(caller, "python3", "-c", REPORT_SIGNALS)
    os.killpg(sandtrap.pid, signal.SIGINT)
    assert next_line(sandtrap) == b"SIGINT\n"
    sandtrap.terminate()
    assert finish(sandtrap) == Outcome(0, "SIGTERM\n", "")


def test_signal_during_start_up_is_not_lost(caller):
    for _ in range(30):
        sandtrap = caller.start("--", "sleep", LONG_SLEEP)
        sandtrap.terminate()
        assert finish(sandtrap).status in {-signal.SIGTERM, 128 + signal.SIGTERM}


def test_signalled_run_still_gives_its_result(caller):
    sandtrap = caller.start("--json", "--", "sleep", LONG_SLEEP)
    wait_until(lambda: states_of("sleep"), "the command runs")
    sandtrap.terminate()
    result = finish(sandtrap).json
    assert (result["status"], result["signal"], result["exit_code"]) == ("signaled", 15, 143)


@pytest.mark.parametrize("options", [[], ["--max-output", "1M"]], ids=["direct", "relayed"])
def test_command_starts_with_the_callers_signal_dispositions(caller, options):
    show = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    assert caller.run(*options, "--", *show).output == caller.host(*show).output


def test_hang_up_stays_ignored_under_nohup(caller):
    script = "kill -HUP $$; echo alive"
    assert caller.sh(script).status == 128 + signal.SIGHUP
    assert caller.host("nohup", "sandtrap", "run", "--", "sh", "-c", script).output == "alive"


def test_status_survives_a_caller_that_ignores_sigchld(caller):
    ignoring = ["env", "--ignore-signal=CHLD"]
    assert caller.host(*ignoring, "sandtrap", "run", "--", "sh", "-c", "exit 5").status == 5


@pytest.mark.parametrize("options", [[], ["--max-output", "1G"]], ids=["direct", "relayed"])
def test_closed_reader_ends_the_command_quietly(caller, options):
    sandtrap = caller.start(*options, "--", "head", "-c", "100M", "/dev/zero")
    assert sandtrap.stdout.read(1) == b"\0"
    sandtrap.stdout.close()
    assert finish(sandtrap) == Outcome(128 + signal.SIGPIPE, "", "")
