"""--tick-limit: counting the ticks of every thread, and ending the code at the limit."""

import builtins
import signal
import sys
from _thread import get_ident
from collections.abc import Callable, Iterator
from os import getpid  # By name, since the code may leave a mock in the module.
from types import FrameType

# In builtins, where a function finds it whichever call defined it.
TICK = "__sandtrap_tick__"
# Brings the limit to the main thread, which may be waiting for the one that met it.
LIMIT_SIGNAL = 63

Tick = Callable[[int], bool]


class TickLimitExceeded(SystemExit):
    """A kind of SystemExit, because no event loop keeps one of those to itself."""

    __module__ = "builtins"  # So that a traceback gives the bare name.


def uncounted(cost: int) -> bool:
    return True


def callers(frame: "FrameType | None") -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def wait_for_threads() -> None:
    if threading := sys.modules.get("threading"):
        threading._shutdown()


def let_threads_end_quietly() -> None:
    """The call reports the limit itself, once."""
    threading = sys.modules.get("threading")
    if threading is None or getattr(threading.excepthook, "__module__", None) == __name__:
        return
    hook = threading.excepthook
    vars(threading)["excepthook"] = lambda end: end.exc_type is TickLimitExceeded or hook(end)


class Accounts:
    """Who pays for a tick: the latest call, or an earlier one for code that it left running.

    That goes by a thread's frame, because a pool's thread works for one call after another.
    """

    def __init__(self) -> None:
        self.latest: Tick = uncounted
        self.left_running: dict[int, tuple[FrameType, Tick]] = {}
        self.is_in_use = False

    def charge_to(self, tick: Tick) -> None:
        self.latest = tick
        setattr(builtins, TICK, self.tick_by_thread if self.left_running else tick)

    def tick_by_thread(self, cost: int) -> bool:
        if (left := self.left_running.get(get_ident())) and left[0] in callers(sys._getframe()):
            return left[1](cost)
        return self.latest(cost)

    def begin_call(self) -> None:
        found = {}
        for thread, innermost in sys._current_frames().items() if self.is_in_use else ():
            counted = [frame for frame in callers(innermost) if TICK in frame.f_code.co_names]
            if counted and thread != get_ident():
                frame, tick = self.left_running.get(thread, (None, self.latest))
                found[thread] = (counted[-1], tick if frame is counted[-1] else self.latest)
        self.left_running = found
        self.charge_to(uncounted)


accounts = Accounts()


class Counter:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.ticks = 0
        self.exceeded: TickLimitExceeded | None = None
        self.is_running = True
        self.process, self.main_thread = getpid(), get_ident()
        signal.signal(LIMIT_SIGNAL, self.interrupt)
        accounts.is_in_use = True
        accounts.charge_to(self.tick)

    def tick(self, cost: int) -> bool:
        if self.exceeded is None and self.ticks + cost <= self.limit:
            self.ticks += cost
            return True
        error = TickLimitExceeded(f"more than {self.limit} ticks")
        if self.exceeded is None:
            let_threads_end_quietly()
            self.exceeded = error
            if self.is_running and get_ident() != self.main_thread and getpid() == self.process:
                signal.pthread_kill(self.main_thread, LIMIT_SIGNAL)
        raise error

    def interrupt(self, number: int, frame: object) -> None:
        if self.is_running:
            self.tick(0)

    def end_code(self, waits_for_threads: bool) -> None:
        """Python would wait for them only after the result. An exception is not kept waiting."""
        if waits_for_threads and self.exceeded is None and sys.exc_info()[0] is None:
            wait_for_threads()
        self.is_running = False

    def spare_main_thread(self) -> None:
        """Reporting and saving call the code's methods. Its other threads still count."""
        self.is_running = False
        accounts.charge_to(lambda cost: get_ident() == self.main_thread or self.tick(cost))

    def count_to_the_end(self, namespace: dict[str, object]) -> None:
        """For a process that is about to exit, which takes builtins away before the last object."""
        namespace[TICK] = self.tick
        if self.exceeded is not None:
            sys.unraisablehook = lambda _: None
            # A thread may be waiting for one that the limit has ended.
            if threading := sys.modules.get("threading"):
                vars(threading)["_shutdown"] = lambda: None
