"""A session's interpreter, whose variables last from call to call."""

import contextlib
import linecache
import sys

# By name, since the code may leave a mock in their module.
from signal import ITIMER_REAL, getitimer, setitimer
from types import CodeType
from typing import NoReturn

from . import NAMESPACE, search_path, state, tracebacks
from .execution import Execution
from .project_modules import ProjectModules
from .warm import WarmInterpreter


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
        if not self.is_restored:
            self.restore()
            if not execution.has_file:
                execution.filename = self.name_of_code()
        directories = search_path.local_directories()
        self.modules.forget_if_stale(set(self.history.directories).difference(directories))
        self.history.directories = directories
        if self.is_saved:
            state.mark_as_changed()
            self.is_saved = False
        self.history.calls += 1
        if not execution.has_file:
            tracebacks.remember(execution.filename, execution.source)

    def run(self, execution: Execution) -> "BaseException | None":
        error = super().run(execution)
        # An alarm would have ended with a script. An interval goes on, as a thread does.
        if getitimer(ITIMER_REAL)[1] == 0:
            setitimer(ITIMER_REAL, 0)
        self.interrupter.take_back_signals()
        return error

    def restore(self) -> None:
        self.history, missing = state.restore(NAMESPACE)
        for filename, source in self.history.sources.items():
            tracebacks.remember(filename, source)
        self.notices = {"state_lost": state.was_changed(), "not_restored": missing}
        self.modules.note_new()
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
