"""The signals that end a call, and leave its warm interpreter alive."""

import os
import posix
import signal
import sys
from _thread import get_ident, start_new_thread
from collections.abc import Callable
from functools import wraps

# By name, since the code may leave a mock in their modules.
from os import getpid, kill
from signal import SIG_DFL, default_int_handler, getsignal
from signal import signal as set_handler
from types import CodeType, FrameType

from .execution import Execution
from .libc import hold_signals_during_forks

# What the keeper sends where it would kill a command, again and again until the call ends.
STOP_SIGNAL = 64
FATAL_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, STOP_SIGNAL)
DEFAULT_HANDLERS: "dict[int, signal._HANDLER]" = dict.fromkeys(FATAL_SIGNALS, SIG_DFL)
DEFAULT_HANDLERS[signal.SIGINT] = default_int_handler


class Interrupted(KeyboardInterrupt):
    """A kind of KeyboardInterrupt, because libraries know to let that through."""

    __module__ = "builtins"  # So that a traceback gives the bare name.

    def __init__(self, number: int) -> None:
        self.number = number
        self.signal = signal.SIGKILL if number == STOP_SIGNAL else signal.Signals(number)
        super().__init__("the call was ended" if number == STOP_SIGNAL else self.signal.name)


def is_called_from(frame: "FrameType | None", code: CodeType) -> bool:
    while frame := frame and frame.f_back:
        if frame.f_code is code:
            return True
    return False


class Interrupter:
    """Turns a signal into an exception in the code of `running`, and ignores it between calls."""

    def __init__(self) -> None:
        self.running: Execution | None = None
        self.has_run_code = False
        self.owed = 0  # A signal that has arrived, and whose exception has not reached the code.
        self.main_thread = get_ident()
        for number in DEFAULT_HANDLERS:
            set_handler(number, self.interrupt)
        sys.unraisablehook = self.repeat_if_discarded
        os.register_at_fork(after_in_child=self.restore_defaults)
        hold_signals_during_forks(FATAL_SIGNALS)
        for name in ("fork", "forkpty"):
            self.postpone_during(name)

    def begin(self, execution: Execution) -> None:
        self.owed = 0
        self.has_run_code = True
        self.running = execution

    def interrupt(self, number: int, frame: "FrameType | None") -> None:
        if self.running is None:
            return
        self.running.is_cut_short = True
        # Only once, since a hook may be waiting for ever.
        if not self.owed and is_called_from(frame, self.code_of_fork):
            self.owed = number
            return
        self.owed = 0
        raise KeyboardInterrupt() if number == signal.SIGINT else Interrupted(number)

    def raise_owed(self) -> None:
        if self.owed:
            self.interrupt(self.owed, None)

    def postpone_during(self, name: str) -> None:
        """An exception in a fork hook would leave a lock held, such as that of logging."""
        original: Callable[[], object] = getattr(posix, name)

        @wraps(original)
        def fork() -> object:
            try:
                return original()
            finally:
                # No call unless it raises, or a signal within that call would be postponed too.
                if self.owed and get_ident() == self.main_thread:
                    self.raise_owed()

        self.code_of_fork = fork.__code__
        # A pickle finds the function through posix.
        for module in (os, posix):
            setattr(module, name, fork)

    def repeat_if_discarded(self, discarded: "sys.UnraisableHookArgs") -> None:
        """Python discards what a finaliser raises, and the call would go on."""
        if isinstance(discarded.exc_value, Interrupted):
            self.owed = discarded.exc_value.number
            # From a thread, or it would be raised and discarded here.
            start_new_thread(kill, (getpid(), self.owed))
        else:
            sys.__unraisablehook__(discarded)

    def restore_defaults(self) -> None:
        """A process that the code forks can be ended like any other, even between calls."""
        if not self.has_run_code:
            return
        self.owed = 0
        for number, default in DEFAULT_HANDLERS.items():
            if getsignal(number) == self.interrupt:
                set_handler(number, default)

    def take_back_signals(self) -> None:
        """Code that is done with a signal restores the default, as asyncio does."""
        for number, default in DEFAULT_HANDLERS.items():
            if number == STOP_SIGNAL or getsignal(number) in (default, SIG_DFL):
                set_handler(number, self.interrupt)
