"""How long each launcher takes to run /bin/true."""

import statistics
from collections.abc import Mapping

import bubblewrap
import kernel
from launch import Launch
from report import Figure, bar_chart, table
from stage import COMMAND, Stage

WARM_UP_ROUNDS = 10
LARGE_WORKSPACE_FILES = 100_000

BARE = "No sandbox"
SANDTRAP = "sandtrap"
SAME_VIEW = "bubblewrap, same view and filter"
MINIMAL = "bubblewrap, minimal"
LARGE = f"sandtrap, workspace of {LARGE_WORKSPACE_FILES:,} files"
SESSION = "sandtrap, in a running session"
BROKER = "sandtrap, one allowed host"
TOOLCHAINS = "sandtrap, pyenv and cargo on `PATH`"


def measure(stage: Stage, large: Stage, runs: int) -> tuple[str, list[Figure]]:
    """A table of the times, and the ratios that have targets."""
    launches = {
        BARE: stage.launch(COMMAND),
        SANDTRAP: stage.sandtrap("--", COMMAND),
        BROKER: stage.sandtrap("--allow-host", "bench.test", "--", COMMAND),
        SAME_VIEW: bubblewrap.same_view(stage),
        MINIMAL: bubblewrap.minimal(stage),
        LARGE: large.sandtrap("--", COMMAND),
        SESSION: stage.sandtrap("-s", "bench", "--", COMMAND),
    }
    note = f"sandtrap's view takes {_count_steps(stage)} steps."
    if toolchains := stage.with_callers_toolchains():
        launches[TOOLCHAINS] = toolchains.sandtrap("--", COMMAND)
        note += f" With pyenv and cargo it takes {_count_steps(toolchains)}."
    else:
        note += " There is no row for pyenv and cargo: one is absent, or out of this user's reach."

    try:
        times = time_interleaved(launches, runs)
    finally:
        stage.verb("session", "rm", "bench").output()
    median = {name: statistics.median(samples) for name, samples in times.items()}
    return "\n\n".join([bar_chart(median, " ms"), _time_table(times, median), note]), [
        Figure("Start-up against the same view", median[SANDTRAP] / median[SAME_VIEW], "×", 0.5),
        Figure("Start-up against the minimal one", median[SANDTRAP] / median[MINIMAL], "×", 0.7),
        Figure("Large workspace against an empty one", median[LARGE] / median[SANDTRAP], "×", 1.1),
        Figure(
            "In a session, against the minimal one", median[SESSION] / median[MINIMAL], "×", 0.4
        ),
        Figure("One allowed host against none", median[BROKER] / median[SANDTRAP], "×", 1.25),
    ]


def _count_steps(stage: Stage) -> int:
    return len(stage.plan()["filesystem"])


def time_interleaved(launches: Mapping[str, Launch], runs: int) -> dict[str, list[float]]:
    # A failure here comes with its message, which the timed runs send to /dev/null. And a keeper
    # starts before this process adopts orphans, which it would have to wait for.
    for launch in launches.values():
        launch.output()

    # bubblewrap returns while its init is still dying. Waiting for that between the runs charges
    # it to neither bubblewrap nor the next launcher.
    kernel.adopt_orphans(True)
    names = list(launches)
    times: dict[str, list[float]] = {name: [] for name in names}
    for round_number in range(WARM_UP_ROUNDS + runs):
        for index in _order(len(names), round_number):
            times[names[index]].append(launches[names[index]].time_ms())
            kernel.reap_orphans()
    kernel.adopt_orphans(False)
    return {name: samples[WARM_UP_ROUNDS:] for name, samples in times.items()}


def _order(count: int, round_number: int) -> list[int]:
    """A row of a Williams square, in which everyone follows everyone else equally often.

    The kernel frees namespaces in the background, at the cost of whatever runs next, and a plain
    rotation would always give that cost to the same launcher.
    """
    zigzag = [(place + 1) // 2 if place % 2 else -(place // 2) for place in range(count)]
    rotated = [(index + round_number) % count for index in zigzag]
    return rotated[::-1] if round_number // count % 2 else rotated


def _time_table(times: Mapping[str, list[float]], median: Mapping[str, float]) -> str:
    def row(name: str) -> list[str]:
        lower, _, upper = statistics.quantiles(times[name], n=4)
        ratios = [f"{median[name] / median[other]:.2f}" for other in (SAME_VIEW, MINIMAL)]
        return [name, f"{median[name]:.2f}", f"{lower:.2f} to {upper:.2f}", *ratios]

    header = ("Launcher", "Median, ms", "Quartiles, ms", "× same view", "× minimal")
    return table(header, map(row, times))
