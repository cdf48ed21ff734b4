"""--fresh: an interpreter that runs no code itself, and keeps a fork ready for the next call."""

import atexit
import contextlib
import gc
import os
import signal
from typing import NoReturn

from . import NAMESPACE
from .counting import wait_for_threads
from .execution import Execution
from .libc import adopt_orphans
from .warm import WarmInterpreter, nanoseconds_in, peak_bytes_in

WAKING_SIGNALS = {signal.SIGCHLD, signal.SIGUSR1}


class Forker(WarmInterpreter):
    serves_one_call = True

    def after(self, execution: Execution) -> None:
        """What Python does on exit, but for the slow teardown of every module."""
        if execution.counter is not None:
            execution.counter.count_to_the_end(NAMESPACE)
        wait_for_threads()
        atexit._run_exitfuncs()
        for name in [name for name in NAMESPACE if not name.startswith("__")][::-1]:
            del NAMESPACE[name]
        gc.collect()

    def serve_one_call(self) -> NoReturn:
        try:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, WAKING_SIGNALS)
            os.setpgid(0, 0)
            adopt_orphans()  # So that a timeout finds what the code has detached.
            _, call, descriptors = self.keeper.receive()
            os.kill(os.getppid(), signal.SIGUSR1)
            self.answer(call, descriptors)
        finally:
            os._exit(1)

    def start_spare(self) -> int:
        """Zero while the session has no process to spare."""
        with contextlib.suppress(BlockingIOError):
            return os.fork() or self.serve_one_call()
        return 0

    def reap(self) -> list[int]:
        reaped = []
        with contextlib.suppress(ChildProcessError):
            while (child := os.wait4(-1, os.WNOHANG))[0]:
                process, status, used = child
                self.keeper.tell("died", process, status, nanoseconds_in(used), peak_bytes_in(used))
                reaped.append(process)
        return reaped


def serve() -> NoReturn:
    forker = Forker()
    signal.pthread_sigmask(signal.SIG_BLOCK, WAKING_SIGNALS)
    # A collection in a fork then leaves the pages that it shares alone.
    gc.collect()
    gc.freeze()
    spare = 0
    while True:
        spare = spare or forker.start_spare()
        arrival = signal.sigtimedwait(WAKING_SIGNALS, 3600 if spare else 0.1)
        is_taken = arrival is not None and arrival.si_pid == spare
        if spare in forker.reap() or is_taken:
            spare = 0
