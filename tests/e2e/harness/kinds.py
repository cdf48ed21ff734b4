"""The three kinds of run, and how each starts a command."""

from collections.abc import Sequence
from enum import Enum

import pytest

# A warm call runs only Python, so any other command is its child. `close_fds=False` lets the child
# see every descriptor that the interpreter would leak.
SPAWN = (
    "import subprocess, sys; status = subprocess.call(sys.argv[1:], close_fds=False); "
    "sys.exit(128 - status if status < 0 else status)"
)


class Kind(Enum):
    SINGLE = "single"
    SESSION = "session"
    WARM = "warm"

    def arguments(
        self, session: str, options: Sequence[object], command: list[object]
    ) -> list[object]:
        """What follows `sandtrap`. In a warm call, Python code runs in the interpreter itself."""
        if self is Kind.SINGLE:
            return ["run", *options, "--", *command]
        if self is Kind.SESSION:
            return ["run", "-s", session, *options, "--", *command]
        is_python = command[:2] in (["python3", "-c"], ["python3", "-Ic"])
        code, *arguments = command[2:] if is_python else [SPAWN, *command]
        return ["python", "-s", session, *options, "-c", code, "--", *arguments]


@pytest.fixture(params=Kind, ids=lambda kind: kind.value)
def kind_of_run(request: pytest.FixtureRequest) -> Kind:
    return request.param
