"""The imported modules that are no part of the installation, and so may go out of date."""

import contextlib
import importlib
import os
import sys

from . import STANDARD_PATH


class ProjectModules:
    def __init__(self) -> None:
        self.seen = set(sys.modules)
        self.files: dict[str, tuple[str, object]] = {}

    def note_new(self) -> None:
        if len(sys.modules) == len(self.seen):
            return
        for name in set(sys.modules) - self.seen:
            file = attributes_of(name).get("__file__")
            is_source = type(file) is str and file.endswith(".py")
            if is_source and not str(file).startswith(tuple(STANDARD_PATH)):
                self.files[name] = (str(file), stamp_of(str(file)))
        self.seen = set(sys.modules)

    def forget_if_stale(self, directories_left: set[str]) -> None:
        """All go together, since they hold on to each other's functions."""
        importlib.invalidate_caches()
        if directories_left:
            # The finder of a relative entry remembers where that led.
            for entry in [entry for entry in sys.path_importer_cache if not os.path.isabs(entry)]:
                del sys.path_importer_cache[entry]
        if any(self.is_stale(name, directories_left) for name in self.files):
            for name in self.files:
                forget(name)
            self.files.clear()
            self.seen = set(sys.modules)

    def is_stale(self, name: str, directories_left: set[str]) -> bool:
        file, stamp = self.files[name]
        stems = [os.path.join(directory, *name.split(".")) for directory in directories_left]
        was_left = any(os.path.normpath(file) in (f"{it}.py", f"{it}/__init__.py") for it in stems)
        return was_left or stamp_of(file) != stamp


def attributes_of(name: str) -> dict[str, object]:
    """Without waking a lazy module, or a proxy in a module's place."""
    with contextlib.suppress(Exception):
        return object.__getattribute__(sys.modules[name], "__dict__")  # type: ignore[no-any-return]
    return {}


def forget(name: str) -> None:
    sys.modules.pop(name, None)
    # A package without an __init__.py has no file to go stale, and would hand out the old module.
    package, _, own_name = name.rpartition(".")
    if package and (attributes := attributes_of(package)).get("__file__") is None:
        attributes.pop(own_name, None)
        if not any(other.startswith(package + ".") for other in list(sys.modules)):
            forget(package)


def stamp_of(file: str) -> object:
    with contextlib.suppress(OSError):
        status = os.stat(file)
        return status.st_mtime_ns, status.st_size
    return None
