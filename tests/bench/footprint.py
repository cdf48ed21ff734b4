"""The memory and the CPU time that sandtrap itself uses."""

import time
from dataclasses import replace

import kernel
from launch import BenchmarkError, Launch
from report import Figure
from stage import COMMAND, Stage

MB = 10**6
MEMORY_RUNS = 20
IDLE_SECONDS = 5


def measure(stage: Stage) -> list[Figure]:
    trivial = max(peak_mb(stage, stage.sandtrap("--", COMMAND)) for _ in range(MEMORY_RUNS))
    little, much = (peak_mb(stage, _printing(stage, size)) for size in (10 * MB, 1000 * MB))
    return [
        Figure(f"Peak memory for `{COMMAND}`, largest process", trivial, " MB", 6),
        Figure("Peak memory, 10 MB printed under `--json`", little, " MB"),
        Figure("Peak memory, 1 GB printed under `--json`", much, " MB"),
        Figure("Peak memory, 1 GB against 10 MB", much / little, "×", 1.1),
        *_idle(stage),
    ]


def _printing(stage: Stage, size: int) -> Launch:
    return stage.sandtrap("--json", "--", "sh", "-c", f"yes 'a line of output' | head -c {size}")


def peak_mb(stage: Stage, launch: Launch) -> float:
    """The peak resident size of the largest process in the tree.

    A child starts from its parent's peak, so GNU time, which is small, stands in for Python.
    """
    report = stage.home / "peak-kib"
    under_time = ["/usr/bin/time", "--format=%M", f"--output={report}", *launch.argv]
    replace(launch, argv=under_time).output()
    return int(report.read_text()) * 1024 / MB


def _idle(stage: Stage) -> list[Figure]:
    margin_seconds = 0.5  # leaves out starting and ending
    launch = stage.sandtrap("--", "sleep", str(IDLE_SECONDS))
    with launch.start() as supervisor:
        time.sleep(margin_seconds)
        cpu_before, before = kernel.cpu_seconds(supervisor.pid), time.monotonic()
        time.sleep(IDLE_SECONDS - 2 * margin_seconds)
        share = (kernel.cpu_seconds(supervisor.pid) - cpu_before) / (time.monotonic() - before)
        if supervisor.poll() is not None:
            launch.finish(supervisor)
            raise BenchmarkError("the idle sandbox ended before it was measured")
        processes = [supervisor.pid, *kernel.children(supervisor.pid)]
        together = sum(map(kernel.peak_resident_bytes, processes)) / MB
        launch.finish(supervisor)
    return [
        Figure("Peaks of an idle supervisor and init added, shared pages twice", together, " MB"),
        Figure("CPU of an idle sandbox's supervisor", 100 * share, "% of a core", 0.5),
    ]
