"""A session's interpreter, whose variables last from call to call."""

import contextlib
import importlib
import linecache
import os
import signal
import sys
from types import CodeType
from typing import NoReturn

from . import STANDARD_PATH, state, tracebacks
from .execution import NAMESPACE, Execution
from .warm import STOP_SIGNAL, WarmInterpreter


class ProjectModules:
    """The imported modules that are no part of the installation, and so may be edited."""

    def __init__(self) -> None:
        self.seen = set(sys.modules)
        self.files: dict[str, tuple[str, object]] = {}

    def note_new(self) -> None:
        if len(sys.modules) == len(self.seen):
            return
        for name in set(sys.modules) - self.seen:
            file = str(getattr(sys.modules.get(name), "__dict__", {}).get("__file__"))
            if file.endswith(".py") and not file.startswith(tuple(STANDARD_PATH)):
                self.files[name] = (file, stamp_of(file))
        self.seen = set(sys.modules)

    def forget_if_edited(self) -> None:
        """All go together, since they hold on to each other's functions."""
        importlib.invalidate_caches()
        if any(stamp_of(file) != stamp for file, stamp in self.files.values()):
            for name in self.files:
                sys.modules.pop(name, None)
            self.files.clear()
            self.seen = set(sys.modules)


def stamp_of(file: str) -> object:
    with contextlib.suppress(OSError):
        status = os.stat(file)
        return status.st_mtime_ns, status.st_size
    return None


class LastingInterpreter(WarmInterpreter):
    def __init__(self) -> None:
        super().__init__()
        self.modules = ProjectModules()
        self.history = state.History()
        self.is_restored = False
        self.is_saved = True
        # Python takes bytecode for current if its source has the same size and second.
        sys.dont_write_bytecode = True

    def name_of_code(self) -> str:
        return f"<call {self.history.calls + 1}>"

    def before(self, execution: Execution) -> None:
        signal.signal(STOP_SIGNAL, self.interrupt)
        self.modules.forget_if_edited()
        if not self.is_restored:
            self.restore()
            if not execution.has_file:
                execution.filename = self.name_of_code()
        if self.is_saved:
            state.mark_as_changed()
            self.is_saved = False
        self.history.calls += 1
        if not execution.has_file:
            tracebacks.remember(execution.filename, execution.source)

    def restore(self) -> None:
        self.history, missing = state.restore(NAMESPACE)
        for filename, source in self.history.sources.items():
            tracebacks.remember(filename, source)
        self.notices = {"state_lost": state.was_changed(), "not_restored": missing}
        self.is_restored = True

    def after(self, execution: Execution) -> None:
        self.notices = {}
        self.modules.note_new()
        if execution.has_file:
            return
        constants = execution.code.co_consts if execution.code else ()
        if any(isinstance(constant, CodeType) for constant in constants):
            self.history.sources[execution.filename] = execution.source
        else:
            linecache.cache.pop(execution.filename, None)

    def save(self, room: int) -> None:
        if not self.is_saved:
            # The mark then stays, and the next interpreter says that state was lost.
            with contextlib.suppress(OSError):
                state.save(NAMESPACE, self.history, room)
                self.is_saved = True
        self.keeper.tell("saved")


def serve() -> NoReturn:
    interpreter = LastingInterpreter()
    while True:
        verb, number, descriptors = interpreter.keeper.receive()
        if verb == b"save":
            interpreter.save(number)
        else:
            interpreter.answer(number, descriptors)
