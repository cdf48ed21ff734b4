"""Loads sandtrap with random kills, and checks that nothing is left behind."""

import argparse
import json
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import loads
from arena import Arena, SoakError, expect
from census import adopt_orphans, end_descendants, settle, take_census

FULL = {loads.launches: 20_000, loads.crowd: 200, loads.session: 10_000}
SHORT = {loads.launches: 500, loads.crowd: 50, loads.session: 500}


def tidy_up(arena: Arena) -> None:
    """As a user would. The run sweeps up the cgroups and layers of those that were killed."""
    arena.output_of("run", "--", "true")
    arena.output_of("session", "prune")
    for session in json.loads(arena.output_of("session", "ls", "--json"))["sessions"]:
        arena.output_of("session", "rm", session["name"])


def check_that_leaks_show(arena: Arena, before: set[str]) -> None:
    arena.output_of("run", "-s", "planted", "--", "true")
    kinds = {thing.split()[0] for thing in take_census(arena.root) - before}
    expect(kinds >= {"process", "file"}, True, "that a session left running is noticed")
    arena.output_of("session", "rm", "planted")


def soak(arena: Arena, short: bool, seed: int) -> None:
    # Leaves the directories that sandtrap keeps once it has made them.
    result = json.loads(arena.output_of("run", "--json", "--", "touch", "new"))
    print(f"soak: seed {seed}, memory enforced by the {result['enforcement']['memory']}")
    tidy_up(arena)
    before = take_census(arena.root)
    check_that_leaks_show(arena, before)
    settle(lambda: take_census(arena.root) - before)
    for load, count in (SHORT if short else FULL).items():
        figures = load(arena, count, seed)
        tidy_up(arena)
        settle(lambda: take_census(arena.root) - before)
        print(f"soak: {figures}; nothing leaked", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("--sandtrap", type=Path, required=True)
    parser.add_argument("--short", action="store_true", help="some seconds' worth, as in CI")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="of the kills")
    arguments = parser.parse_args()

    _, most_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_descriptors, most_descriptors))
    adopt_orphans()
    root = Path(tempfile.mkdtemp(prefix="sandtrap-soak-", dir="/var/tmp"))
    try:
        # A copy, so that a build in the meantime changes nothing.
        binary = Path(shutil.copy(arguments.sandtrap, root))
        soak(Arena(root, binary), arguments.short, arguments.seed)
    except (SoakError, subprocess.TimeoutExpired) as error:
        sys.exit(f"soak: {error}")
    finally:
        end_descendants()
        if os.geteuid() != 0:
            subprocess.run(["chmod", "-R", "u+rwX", root], check=True)
        shutil.rmtree(root)


main()
