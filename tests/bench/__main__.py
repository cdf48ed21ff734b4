"""Measure sandtrap beside bubblewrap, and print the figures as Markdown.

The exit status is 1 if a target is missed, and 2 if something could not be measured.
"""

import argparse
import multiprocessing
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import bubblewrap
import client
import footprint
import network
import overhead
import python
import sessions
import startup
from launch import BenchmarkError
from report import figure_table
from stage import Stage

UNPRIVILEGED_ID = 54321  # needs no account


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--sandtrap", type=Path, required=True, help="the binary to measure")
    parser.add_argument("--runs", type=int, default=300, help="timed runs of each launcher (300)")
    parser.add_argument(
        "--build",
        action="store_true",
        help="instead time sandtrap's own build, which takes minutes",
    )
    arguments = parser.parse_args()
    if arguments.runs < 2:
        parser.error("quartiles need at least 2 runs")
    return arguments


def describe_machine() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = models[0] if models else platform.machine()
    cores = len(os.sched_getaffinity(0))
    version = subprocess.check_output([bubblewrap.program(), "--version"], text=True).strip()
    return f"Linux {platform.release()}, {cores} cores of {processor}, {version}."


def measure_as(uid: int, binary: Path, home: Path, runs: int) -> bool:
    """Become uid for good, print its figures, and say whether all targets are met."""
    if uid != os.getuid():
        os.chown(home, uid, uid)
        os.setgroups([])
        os.setgid(uid)
        os.setuid(uid)
    stage = Stage.create(binary, home)
    large = stage.with_workspace_of(startup.LARGE_WORKSPACE_FILES)
    times, figures = startup.measure(stage, large, runs)
    figures += footprint.measure(stage)
    figures += network.measure(stage)
    figures += sessions.measure(stage, large)
    figures += python.measure(stage, runs)
    figures += client.measure(stage, runs)
    figures += overhead.measure(stage)
    heading = "### As root" if uid == 0 else "### As an unprivileged user"
    print("", heading, "", times, "", figure_table(figures), sep="\n", flush=True)
    return not any(figure.missed for figure in figures)


def measure_in_child(uid: int, sandtrap: Path, runs: int) -> bool:
    with tempfile.TemporaryDirectory(prefix="sandtrap-bench.") as name:
        # The project may lie where the unprivileged user cannot go.
        scratch = Path(name)
        binary = Path(shutil.copyfile(sandtrap, scratch / "sandtrap"))
        scratch.chmod(0o755)
        binary.chmod(0o755)
        home = scratch / "home"
        home.mkdir()
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
            return child.submit(measure_as, uid, binary, home, runs).result()


def measure_build(sandtrap: Path) -> bool:
    with tempfile.TemporaryDirectory(prefix="sandtrap-bench.") as home:
        figures = overhead.measure_build(Stage.create(sandtrap.resolve(), Path(home)))
    print(describe_machine(), "", figure_table(figures), sep="\n")
    return not any(figure.missed for figure in figures)


def main() -> int:
    arguments = parse_arguments()
    uids = [0, UNPRIVILEGED_ID] if os.getuid() == 0 else [os.getuid()]
    try:
        if arguments.build:
            return 0 if measure_build(arguments.sandtrap) else 1
        print(describe_machine(), f"{arguments.runs} interleaved runs of each.", flush=True)
        met = [measure_in_child(uid, arguments.sandtrap, arguments.runs) for uid in uids]
    except (BenchmarkError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
