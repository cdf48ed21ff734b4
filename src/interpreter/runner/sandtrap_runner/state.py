"""A session's variables on disk. They are unpickled only here, inside the sandbox.

The file holds a line of JSON, then one pickle of all variables, so that what they share stays so.
"""

import contextlib
import json
import os
import pickle
from typing import Any, BinaryIO

from . import HOME, search_path
from .pickling import Binding, DefinitionPickler

DIRECTORY = os.path.join(os.path.dirname(HOME), "state")
VARIABLES = os.path.join(DIRECTORY, "variables")
UNSAVED = os.path.join(DIRECTORY, "unsaved")
CHANGED = os.path.join(DIRECTORY, "changed")
FORMAT = 1


class History:
    """How many calls there were, the sources that defined something, and the last one's place."""

    def __init__(self) -> None:
        self.calls = 0
        self.sources: dict[str, bytes] = {}
        self.directories: list[str] = []


class BoundedWriter:
    """Without a file, it only counts."""

    def __init__(self, room: int, file: "BinaryIO | None" = None) -> None:
        self.room = room
        self.file = file

    def write(self, content: "bytes | pickle.PickleBuffer") -> None:
        """A large buffer comes as it is, and is not copied."""
        flat = pickle.PickleBuffer(content).raw()
        self.room -= len(flat)
        if self.room < 0:
            raise pickle.PicklingError("over the disk limit")
        if self.file is not None:
            self.file.write(flat)


def mark_as_changed() -> None:
    with contextlib.suppress(OSError), open(CHANGED, "w"):
        pass


def was_changed() -> bool:
    return os.path.exists(CHANGED)


def dump(variables: dict[str, object], writer: BoundedWriter) -> None:
    DefinitionPickler(writer).dump([Binding(name, value) for name, value in variables.items()])


def write(file: BinaryIO, variables: dict[str, object], history: History, room: int) -> None:
    header = {
        "format": FORMAT,
        "names": list(variables),
        "calls": history.calls,
        "sources": {name: source.decode("latin-1") for name, source in history.sources.items()},
        "directories": history.directories,
        "path": search_path.additions(),
    }
    file.seek(0)
    file.truncate()
    file.write(json.dumps(header).encode() + b"\n")
    dump(variables, BoundedWriter(room, file))
    file.flush()


def sizes_of_savable(variables: dict[str, object], room: int) -> dict[str, int]:
    sizes = {}
    for name, value in variables.items():
        with contextlib.suppress(Exception, SystemExit):
            dump({name: value}, counter := BoundedWriter(room))
            sizes[name] = room - counter.room
    return sizes


def write_what_can_be(
    file: BinaryIO, variables: dict[str, object], history: History, room: int
) -> list[str]:
    """Returns the names of the others."""
    with contextlib.suppress(Exception, SystemExit):
        write(file, variables, history, room)
        return []
    sizes = sizes_of_savable(variables, room)
    # The sizes do not add up, since variables share.
    while sizes:
        with contextlib.suppress(Exception, SystemExit):
            write(file, {name: variables[name] for name in sizes}, history, room)
            return [name for name in variables if name not in sizes]
        del sizes[max(sizes, key=sizes.__getitem__)]
    write(file, {}, history, room)
    return list(variables)


def save(namespace: dict[str, object], history: History, room: int) -> None:
    variables = {
        name: value
        for name, value in namespace.copy().items()
        if type(name) is str and not (name.startswith("__") and name.endswith("__"))
    }
    with open(VARIABLES + ".new", "wb") as file:
        unsaved = write_what_can_be(file, variables, history, room)
        os.fsync(file.fileno())
    with open(UNSAVED, "w", encoding="utf-8") as names:
        names.write("\n".join(unsaved))
    os.replace(VARIABLES + ".new", VARIABLES)
    with contextlib.suppress(FileNotFoundError):
        os.remove(CHANGED)


def load(file: BinaryIO, names: list[str], namespace: dict[str, object]) -> list[str]:
    """The pickle binds each variable itself. Returns the names that could not be loaded."""
    start, earlier = file.tell(), namespace.copy()
    with contextlib.suppress(Exception, SystemExit):
        pickle.load(file)
        return []
    from .salvage import salvage

    for name in namespace.keys() - earlier.keys():
        del namespace[name]
    file.seek(start)
    return salvage(file, names, namespace)


def history_in(header: dict[str, Any]) -> History:
    if header["format"] != FORMAT:
        raise ValueError(header["format"])
    history = History()
    history.calls = int(header["calls"])
    history.sources = {name: text.encode("latin-1") for name, text in header["sources"].items()}
    history.directories = [str(directory) for directory in header["directories"]]
    return history


def restore(namespace: dict[str, object]) -> tuple[History, list[str]]:
    """Returns the names of the variables that are gone, too."""
    history = History()
    with contextlib.suppress(OSError):
        os.remove(VARIABLES + ".new")
    if not os.path.exists(VARIABLES):
        return history, []
    try:
        with open(VARIABLES, "rb") as file, open(UNSAVED, encoding="utf-8") as names:
            header = json.loads(file.readline())
            history = history_in(header)
            search_path.add(*header["path"])
            # This call may be elsewhere than the modules that the variables come from.
            with search_path.Preferring(history.directories):
                return history, names.read().split() + load(file, header["names"], namespace)
    except Exception:
        mark_as_changed()
        return History(), []
