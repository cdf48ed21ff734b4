"""A session's variables on disk. They are unpickled only here, inside the sandbox.

The file holds one pickle for each variable, then an index in JSON, then that index's offset.
"""

import contextlib
import io
import json
import os
import pickle
from typing import BinaryIO

from . import HOME
from .pickling import DefinitionPickler

DIRECTORY = os.path.join(os.path.dirname(HOME), "state")
VARIABLES = os.path.join(DIRECTORY, "variables")
UNSAVED = os.path.join(DIRECTORY, "unsaved")
CHANGED = os.path.join(DIRECTORY, "changed")
FORMAT = 1
SIZE_OF_OFFSET = 8


class History:
    """How many calls there were, and the source of those that defined something."""

    def __init__(self) -> None:
        self.calls = 0
        self.sources: dict[str, bytes] = {}


class BoundedWriter:
    """Without a file, it only counts."""

    def __init__(self, room: int, file: "BinaryIO | None" = None) -> None:
        self.room = room
        self.file = file

    def write(self, content: bytes) -> None:
        self.room -= len(content)
        if self.room < 0:
            raise pickle.PicklingError("over the disk limit")
        if self.file is not None:
            self.file.write(content)


def mark_as_changed() -> None:
    with contextlib.suppress(OSError), open(CHANGED, "w"):
        pass


def was_changed() -> bool:
    return os.path.exists(CHANGED)


def dump(variables: dict[str, object], file: BinaryIO, room: int) -> dict[str, int]:
    """One pickler for all, so that what two variables share is still shared afterwards."""
    file.seek(0)
    file.truncate()
    pickler = DefinitionPickler(BoundedWriter(room, file))
    offsets = {}
    for name, value in variables.items():
        offsets[name] = file.tell()
        pickler.dump(value)
    return offsets


def that_can_be_saved(variables: dict[str, object], room: int) -> dict[str, object]:
    possible = {}
    for name, value in variables.items():
        with contextlib.suppress(Exception):
            DefinitionPickler(counter := BoundedWriter(room)).dump(value)
            possible[name], room = value, counter.room
    return possible


def save(namespace: dict[str, object], history: History, room: int) -> None:
    variables = {
        name: value
        for name, value in namespace.copy().items()
        if not (name.startswith("__") and name.endswith("__"))
    }
    with open(VARIABLES + ".new", "wb") as file:
        try:
            offsets = dump(variables, file, room)
        except Exception:
            offsets = dump(that_can_be_saved(variables, room), file, room)
        unsaved = [name for name in variables if name not in offsets]
        sources = {name: source.decode("latin-1") for name, source in history.sources.items()}
        index = {"format": FORMAT, "offsets": offsets, "calls": history.calls, "sources": sources}
        end = file.tell().to_bytes(SIZE_OF_OFFSET, "big")
        file.write(json.dumps(index).encode() + end)
        file.flush()
        os.fsync(file.fileno())
    with open(UNSAVED, "w", encoding="utf-8") as names:
        names.write("\n".join(unsaved))
    os.replace(VARIABLES + ".new", VARIABLES)
    with contextlib.suppress(FileNotFoundError):
        os.remove(CHANGED)


def load(file: BinaryIO, offsets: dict[str, int], namespace: dict[str, object]) -> list[str]:
    """Returns the names that could not be loaded."""
    failed = []
    unpickler = pickle.Unpickler(file)
    for name, offset in offsets.items():
        file.seek(offset)
        try:
            namespace[name] = unpickler.load()
        except Exception:
            failed.append(name)
            # The old one has read ahead.
            unpickler, memo = pickle.Unpickler(file), unpickler.memo  # type: ignore[attr-defined]
            unpickler.memo = memo  # type: ignore[attr-defined]
    return failed


def restore(namespace: dict[str, object]) -> tuple[History, list[str]]:
    """Returns the names of the variables that are gone, too."""
    history = History()
    with contextlib.suppress(OSError):
        os.remove(VARIABLES + ".new")
    if not os.path.exists(VARIABLES):
        return history, []
    try:
        with open(VARIABLES, "rb") as file, open(UNSAVED, encoding="utf-8") as names:
            file.seek(-SIZE_OF_OFFSET, io.SEEK_END)
            file.seek(int.from_bytes(file.read(), "big"))
            index = json.loads(file.read()[:-SIZE_OF_OFFSET])
            if index["format"] != FORMAT:
                raise ValueError(index["format"])
            history.calls = int(index["calls"])
            history.sources = {
                key: text.encode("latin-1") for key, text in index["sources"].items()
            }
            return history, names.read().split() + load(file, index["offsets"], namespace)
    except Exception:
        mark_as_changed()
        return History(), []
