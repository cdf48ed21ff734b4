"""One call in an interpreter that was running before it."""

import os
import signal

# By name, since the code may leave a mock in their modules.
from os import getpid
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage, struct_rusage
from time import process_time_ns

# Loaded now, so that no call waits for them.
from . import aside, brief, report, reprs, rewriting, ticks, tracebacks, typed, values  # noqa: F401
from .counting import accounts
from .execution import Execution
from .installed import SiteDirectories
from .interruption import Interrupter
from .keeper import Keeper
from .request import Request, read_all
from .search_path import own_directory
from .surroundings import Surroundings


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
        self.interrupter = Interrupter()

    def name_of_code(self) -> str:
        return "<code>"

    def before(self, execution: Execution) -> None:
        pass

    def after(self, execution: Execution) -> None:
        pass

    def run(self, execution: Execution) -> "BaseException | None":
        accounts.begin_call()
        # The outer handler is for a signal that comes while the inner one is left.
        try:
            try:
                self.interrupter.begin(execution)
                os.chdir(execution.request.all("directory")[0])
                execution.enter(own_directory.move)
                self.sites.catch_up()
                self.before(execution)
                execution.run(is_last=self.serves_one_call)
                self.interrupter.raise_owed()
            finally:
                self.interrupter.running = None
        except BaseException as error:
            self.interrupter.running = None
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
