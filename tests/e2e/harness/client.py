"""Running a test's function as a program of the caller's that uses the Python client.

Such a function has the helpers below and its module's imports, except pytest and the harness. It
reaches the package as `client`.
"""

import ast
import contextlib
import functools
import importlib.util
import inspect
import os
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from typing import Any

import pytest

from harness import processes
from harness.caller import Caller, Outcome
from harness.waiting import BUILD_DEADLINE, DEADLINE, LONG_SLEEP, wait_until

PROJECT = Path(__file__).resolve().parents[3] / "src/python"

client: Any = None  # Only in a program, where PRELUDE imports it.


@contextlib.contextmanager
def raises(kind, text=""):
    """The list that it gives holds the exception afterwards."""
    caught = []
    try:
        yield caught
    except kind as error:
        assert text in str(error), f"{text!r} is not in {error!r}"
        caught.append(error)
    assert caught, f"no {kind.__name__} was raised"


def eventually(condition):
    give_up = time.monotonic() + DEADLINE
    while not condition():
        assert time.monotonic() < give_up, "gave up waiting"
        time.sleep(0.01)


def sessions():
    directory = Path.home() / ".local/state/sandtrap/sessions"
    return sorted(os.listdir(directory)) if directory.exists() else []


def descriptors():
    return sorted(os.listdir("/proc/self/fd"))


def children():
    return [pid for each in Path("/proc/self/task").iterdir() for pid in _children_of(each)]


def _children_of(thread):
    try:
        return (thread / "children").read_text().split()
    except OSError:
        return []


PRELUDE = "\n".join(
    [
        "import contextlib, os, time",
        "import sandtrap_client as client",
        "from pathlib import Path",
        f"DEADLINE, LONG_SLEEP = {DEADLINE}, {LONG_SLEEP}",
        *map(
            inspect.getsource, (raises, eventually, sessions, descriptors, children, _children_of)
        ),
    ]
)


def require_modules(*names: str) -> None:
    for name in names:
        if importlib.util.find_spec(name) is None:
            pytest.skip(f"the Python package {name} is not installed")


def install(caller: Caller) -> None:
    """The checkout may lie where the caller cannot go. The copy is shared, with its bytecode."""
    require_modules("cloudpickle")
    library = caller.binary.parent.parent / "client"
    if not library.exists():
        shutil.copytree(PROJECT / "sandtrap_client", library / "sandtrap_client")
        subprocess.run([sys.executable, "-m", "compileall", "-q", library], check=True)
    caller.env["PYTHONPATH"] = str(library)


def write_program(caller: Caller, function, *arguments: object) -> Path:
    imports = [
        ast.unparse(node)
        for node in ast.parse(Path(inspect.getfile(function)).read_text()).body
        if isinstance(node, ast.Import | ast.ImportFrom)
        and not ast.unparse(node).startswith(("import pytest", "from harness"))
    ]
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    definition.decorator_list = []
    call = f"{function.__name__}(*{arguments!r})"
    if inspect.iscoroutinefunction(function):
        call = f"asyncio.run({call})"
    main = f"if __name__ == '__main__':\n    {call}\n"
    source = "\n".join([*imports, PRELUDE, ast.unparse(definition), main])
    return caller.write(caller.elsewhere / "program.py", source)


def run_program(caller: Caller, function, *arguments: object, python=sys.executable) -> Outcome:
    """It must succeed, warn of nothing, and leave no process behind."""
    install(caller)
    program = write_program(caller, function, *arguments)
    outcome = caller.host(python, "-Walways::ResourceWarning", program, deadline=BUILD_DEADLINE)
    assert (outcome.status, outcome.stderr) == (0, ""), outcome.stderr
    wait_until(lambda: not processes.survivors(), "the program's processes have ended")
    return outcome


def as_program(function):
    def test(caller):
        run_program(caller, function)

    functools.update_wrapper(test, function)
    del test.__wrapped__  # pytest would look for fixtures in its signature.
    return test
