"""What a call of a decorated function costs, beside starting Python under bubblewrap."""

import statistics
import subprocess
import sys
from pathlib import Path

import bubblewrap
from launch import BenchmarkError
from report import Figure
from stage import Stage

_PROJECT = Path(__file__).resolve().parents[2] / "src/python"
# Read now, since the unprivileged user may not be able to.
_PACKAGE = {
    file.relative_to(_PROJECT): file.read_bytes()
    for file in _PROJECT.glob("sandtrap_client/**/*.py")
}

# Times one call for each line that it reads.
_CALLER = """
import sys, time
from sandtrap_client import sandbox

@sandbox
def add(a, b):
    return a + b

for _ in sys.stdin:
    start = time.perf_counter()
    assert add(1, 2) == 3
    print((time.perf_counter() - start) * 1000, flush=True)
"""


def measure(stage: Stage, runs: int) -> list[Figure]:
    python = bubblewrap.minimal(stage, "/usr/bin/python3", "-c", "pass")
    python.output()
    calls, starts = [], []
    with _start_caller(stage) as caller:
        _time_call(caller)
        for _ in range(runs):
            starts.append(python.time_ms())
            calls.append(_time_call(caller))
    call, start = statistics.median(calls), statistics.median(starts)
    return [
        Figure("A warm decorated call", call, " ms"),
        Figure("Its mean, with the replacement of workers", statistics.mean(calls), " ms"),
        Figure("A warm decorated call against that Python", call / start, "×", 0.4),
    ]


def _start_caller(stage: Stage) -> subprocess.Popen[str]:
    library = stage.home / "client"
    for name, content in _PACKAGE.items():
        (library / name).parent.mkdir(parents=True, exist_ok=True)
        (library / name).write_bytes(content)
    return subprocess.Popen(
        [sys.executable, "-c", _CALLER],
        cwd=stage.workspace,
        env={**stage.environment, "PYTHONPATH": str(library), "SANDTRAP_BIN": str(stage.binary)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def _time_call(caller: subprocess.Popen[str]) -> float:
    assert caller.stdin and caller.stdout
    print(file=caller.stdin, flush=True)
    if line := caller.stdout.readline():
        return float(line)
    raise BenchmarkError("the decorated function failed")
