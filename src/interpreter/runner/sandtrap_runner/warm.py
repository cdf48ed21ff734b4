"""One call in an interpreter that was running before it."""

import os
import signal
import sys
from _thread import start_new_thread

# By name, since the code may leave a mock in their modules.
from os import getpid, kill
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage, struct_rusage
from time import process_time_ns

# Loaded now, so that no call waits for them.
from . import aside, brief, report, reprs, rewriting, ticks, tracebacks, typed, values  # noqa: F401
from .counting import accounts
from .execution import Execution
from .installed import SiteDirectories
from .keeper import Keeper
from .libc import hold_signals_during_forks
from .request import Request, read_all
from .search_path import own_directory
from .surroundings import Surroundings

# What the keeper sends where it would kill a command, again and again until the call ends.
STOP_SIGNAL = 64
ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


class Interrupted(KeyboardInterrupt):
    """A kind of KeyboardInterrupt, because libraries know to let that through."""

    __module__ = "builtins"  # So that a traceback gives the bare name.

    def __init__(self, number: int) -> None:
        self.number = number
        self.signal = signal.SIGKILL if number == STOP_SIGNAL else signal.Signals(number)
        super().__init__("the call was ended" if number == STOP_SIGNAL else self.signal.name)


def repeat_discarded_interruption(discarded: "sys.UnraisableHookArgs") -> None:
    """Python discards what a finaliser or a fork hook raises, and the call would go on."""
    if isinstance(discarded.exc_value, Interrupted):
        # From a thread, or it would be raised and discarded here.
        start_new_thread(kill, (getpid(), discarded.exc_value.number))
    else:
        sys.__unraisablehook__(discarded)


def nanoseconds_in(used: struct_rusage) -> int:
    return int((used.ru_utime + used.ru_stime) * 1e9)


def peak_bytes_in(used: struct_rusage) -> int:
    return used.ru_maxrss * 1024


def cpu_time() -> int:
    return process_time_ns() + nanoseconds_in(getrusage(RUSAGE_CHILDREN))


def wait_status(execution: Execution) -> int:
    if isinstance(execution.error, KeyboardInterrupt):
        return int(getattr(execution.error, "signal", signal.SIGINT))
    return execution.status << 8


class WarmInterpreter:
    """A subclass says what comes before and after the code."""

    serves_one_call = False

    def __init__(self) -> None:
        self.keeper = Keeper()
        self.surroundings = Surroundings()
        self.sites = SiteDirectories()
        self.notices: dict[str, object] = {}
        self.is_running = False
        self.execution: Execution | None = None
        for number in ENDING_SIGNALS:
            signal.signal(number, self.interrupt)
        signal.signal(STOP_SIGNAL, self.interrupt)
        sys.unraisablehook = repeat_discarded_interruption
        os.register_at_fork(after_in_child=self.restore_signals)
        hold_signals_during_forks(ENDING_SIGNALS[1:])

    def name_of_code(self) -> str:
        return "<code>"

    def before(self, execution: Execution) -> None:
        pass

    def after(self, execution: Execution) -> None:
        pass

    def interrupt(self, number: int, frame: object) -> None:
        if self.is_running and self.execution is not None:
            self.execution.is_cut_short = True
            raise KeyboardInterrupt() if number == signal.SIGINT else Interrupted(number)

    def restore_signals(self) -> None:
        """A process that the code forks can be terminated like any other."""
        for number in ENDING_SIGNALS[1:] if self.is_running else ():
            if signal.getsignal(number) == self.interrupt:
                signal.signal(number, signal.SIG_DFL)

    def run(self, execution: Execution) -> "BaseException | None":
        accounts.begin_call()
        self.execution = execution
        # The outer handler is for a signal that comes while the inner one is left.
        try:
            try:
                self.is_running = True
                os.chdir(execution.request.all("directory")[0])
                execution.enter(own_directory.move)
                self.sites.catch_up()
                self.before(execution)
                execution.run(is_last=self.serves_one_call)
            finally:
                self.is_running = False
        except BaseException as error:
            self.is_running = False
            return error
        return None

    def answer(self, call: int, descriptors: list[int]) -> None:
        *streams, request, answer = descriptors
        process, cpu_before, status = getpid(), cpu_time(), 0
        self.keeper.tell("started", call, process)
        # The keeper empties a request that its caller has given up on.
        if content := read_all(request):
            execution = Execution(Request(content), self.name_of_code())
            self.surroundings.enter(execution.request, streams)
            error = self.run(execution)
            # Its traceback would keep the code's objects alive.
            self.execution = None
            is_a_fork = getpid() != process
            execution.conclude(error, -1 if is_a_fork else answer, **self.notices)
            if is_a_fork:
                self.surroundings.flush()
                os._exit(execution.status)
            self.after(execution)
            self.surroundings.leave()
            status = wait_status(execution)
        else:
            for stream in streams:
                os.close(stream)
        os.close(answer)
        peak = peak_bytes_in(getrusage(RUSAGE_SELF))
        self.keeper.tell("ended", call, status, cpu_time() - cpu_before, peak)
