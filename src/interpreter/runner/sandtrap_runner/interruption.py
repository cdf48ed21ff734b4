"""The signals that end a call, and leave its warm interpreter alive."""

import os
import posix
import signal
import sys
from _thread import get_ident, start_new_thread
from collections.abc import Callable
from functools import update_wrapper

# By name, since the code may leave a mock in their modules.
from os import getpid, kill
from signal import SIG_DFL, default_int_handler, getsignal
from signal import signal as set_handler
from types import FrameType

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


class WholeFork:
    """Stands in for os.fork. An exception in a hook would leave a lock held, such as logging's.

    It is no function, which would become a method as the attribute of a class.
    """

    def __init__(self, name: str, interrupter: "Interrupter") -> None:
        self.name = name
        self.fork: Callable[[], object] = getattr(posix, name)
        self.interrupter = interrupter
        update_wrapper(self, self.fork)

    def __call__(self) -> object:
        try:
            return self.fork()
        finally:
            # No call unless it raises, or a signal within that call would be postponed too.
            if self.interrupter.owed and get_ident() == self.interrupter.main_thread:
                self.interrupter.raise_owed()

    def __reduce__(self) -> str:
        return self.name


def is_in_fork_hook(frame: "FrameType | None") -> bool:
    while frame := frame and frame.f_back:
        if frame.f_code is WholeFork.__call__.__code__:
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
            fork = WholeFork(name, self)
            setattr(os, name, fork)
            setattr(posix, name, fork)  # Where a pickle looks for it.

    def begin(self, execution: Execution) -> None:
        self.owed = 0
        self.has_run_code = True
        self.running = execution

    def interrupt(self, number: int, frame: "FrameType | None") -> None:
        if self.running is None:
            return
        self.running.is_cut_short = True
        was_owed = self.owed
        self.owed = number if is_in_fork_hook(frame) else 0
        # A second signal ends the hook too, since it may be waiting for ever.
        if was_owed or not self.owed:
            raise KeyboardInterrupt() if number == signal.SIGINT else Interrupted(number)

    def raise_owed(self) -> None:
        if self.owed:
            self.interrupt(self.owed, None)

    def repeat_if_discarded(self, discarded: "sys.UnraisableHookArgs") -> None:
        """Python discards what a finaliser raises, and the call would go on."""
        if not isinstance(discarded.exc_value, Interrupted):
            sys.__unraisablehook__(discarded)
        elif not self.owed:
            self.owed = discarded.exc_value.number
            # From a thread, or it would be raised and discarded here.
            start_new_thread(kill, (getpid(), self.owed))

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
