"""Catches sandtrap in the middle of its work, however fast or slow the machine is."""

import os
import signal
import time
from collections.abc import Callable
from pathlib import Path

import pytest

from harness.waiting import DEADLINE, wait_until

ATTEMPTS = 5


def state_of(pid: int) -> str:
    """The letter that ps shows; Z also for a process that has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def stop_when(pid: int, condition: Callable[[], object]) -> bool:
    """Leaves the process stopped while the condition holds. False if it ended first."""
    give_up = time.monotonic() + DEADLINE
    while state_of(pid) != "Z":
        assert time.monotonic() < give_up, "the process neither ended nor got that far"
        if condition():
            os.kill(pid, signal.SIGSTOP)
            wait_until(lambda: state_of(pid) in "TZ", "the process has stopped")
            if state_of(pid) == "T" and condition():
                return True
            os.kill(pid, signal.SIGCONT)
        time.sleep(0.001)
    return False


def until_caught(attempt: Callable[[], object], what: str):
    """On a busy machine the test may sleep through the moment. An attempt then gives None."""
    for _ in range(ATTEMPTS):
        if (caught := attempt()) is not None:
            return caught
    pytest.fail(f"{ATTEMPTS} attempts never caught sandtrap {what}")
