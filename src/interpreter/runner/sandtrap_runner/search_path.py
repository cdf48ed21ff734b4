"""sys.path in a warm interpreter: each call's own entry, and what the calls have added."""

import contextlib
import os
import sys

from . import HOME, STANDARD_PATH


class OwnDirectory:
    """The entry of sys.path that the python command adds. Code may have put others before it."""

    entry = HOME

    def move(self, entry: str) -> None:
        if self.entry in sys.path:
            sys.path[sys.path.index(self.entry)] = entry
        else:
            sys.path.insert(0, entry)
        self.entry = entry


own_directory = OwnDirectory()


def additions() -> tuple[list[str], list[str]]:
    """Those before the standard library, and those after it."""
    before: list[str] = []
    after: list[str] = []
    entries = [entry for entry in sys.path if type(entry) is str]
    with contextlib.suppress(ValueError):
        entries.remove(own_directory.entry)
    side = before
    for entry in dict.fromkeys(entries):
        if entry in STANDARD_PATH:
            side = after
        else:
            side.append(entry)
    return before, after


def add(before: list[str], after: list[str]) -> None:
    """A restoration that was interrupted may have added them already."""
    present = set().union(*additions())
    sys.path[:0] = [entry for entry in before if entry not in present]
    sys.path += [entry for entry in after if entry not in present]


def local_directories() -> list[str]:
    """Those that depend on where the call is, or on its script."""
    entries = [entry for entry in sys.path if type(entry) is str]
    local = [entry for entry in entries if entry == own_directory.entry or entry[:1] != "/"]
    return [os.path.abspath(entry) for entry in local if entry not in STANDARD_PATH]


class Preferring:
    """Puts directories first for a while."""

    def __init__(self, directories: list[str]) -> None:
        self.directories = directories

    def __enter__(self) -> None:
        sys.path[:0] = self.directories

    def __exit__(self, *exception: object) -> None:
        for directory in self.directories:
            with contextlib.suppress(ValueError):
                sys.path.remove(directory)
