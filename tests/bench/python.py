"""What `sandtrap python` costs, beside the same Python under a minimal bubblewrap."""

import statistics

import bubblewrap
from report import Figure
from stage import Stage
from startup import time_interleaved

PYTHON = "/usr/bin/python3"
LOOP_ROUNDS = 31
# It times itself, so that start-up does not count.
LOOP = """
import time
def step(n): return n * n % 7
start = time.perf_counter()
total = 0
for n in range(1_000_000): total += step(n)
print(time.perf_counter() - start)
"""
WARM = ("-s", "python")


def measure(stage: Stage, runs: int) -> list[Figure]:
    targets = {
        "warm": (WARM, 0.25),
        "warm, `--fresh`": ((*WARM, "--fresh"), 0.25),
        "cold": ((), 1.3),
        "cold, `--json`": (("--json",), 2),
    }
    launches = {
        name: stage.verb("python", *flags, "-c", "pass") for name, (flags, _) in targets.items()
    }
    try:
        times = time_interleaved(
            {PYTHON: bubblewrap.minimal(stage, PYTHON, "-c", "pass"), **launches}, runs
        )
    finally:
        stage.verb("session", "rm", WARM[1]).output()
    loop = statistics.median(_loop_against_plain_python(stage) for _ in range(LOOP_ROUNDS))
    median = {name: statistics.median(samples) for name, samples in times.items()}
    return [
        Figure("`python3 -c pass` under the minimal one", median[PYTHON], " ms"),
        *(
            Figure(
                f"`python -c pass` against that, {name}", median[name] / median[PYTHON], "×", target
            )
            for name, (_, target) in targets.items()
        ),
        Figure("A loop in a warm call against plain Python", loop, "×", 1.05),
    ]


def _loop_against_plain_python(stage: Stage) -> float:
    """In an interpreter of its own, since one process keeps its luck of up to a tenth for life."""
    try:
        stage.verb("python", *WARM, "-c", "pass").output()
        inside = float(stage.verb("python", *WARM, "-c", LOOP).output())
    finally:
        stage.verb("session", "rm", WARM[1]).output()
    return inside / float(stage.launch(PYTHON, "-c", LOOP).output())
