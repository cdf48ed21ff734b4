"""Deadlines. They only end a test that hangs; no test measures speed."""

import os
import time
from collections.abc import Callable

import pytest

PATIENCE = float(os.environ.get("SANDTRAP_TEST_PATIENCE", "1"))
DEADLINE = 30 * PATIENCE
BUILD_DEADLINE = 4 * DEADLINE

# A command that sleeps this long was ended by someone if it is gone before a deadline.
LONG_SLEEP = int(10 * DEADLINE)


def wait_until(condition: Callable[[], object], what: str) -> None:
    give_up = time.monotonic() + DEADLINE
    while not condition():
        if time.monotonic() > give_up:
            pytest.fail(f"gave up waiting until {what}")
        time.sleep(0.01)
