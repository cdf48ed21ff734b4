"""What a warm interpreter asks of the C library. A Python that cannot call it goes without."""

import os
import signal

# Not threading.local, whose module would add its own hooks to every fork.
from _thread import _local  # type: ignore[attr-defined]
from collections.abc import Iterable
from functools import partial

PR_SET_CHILD_SUBREAPER = 36
SIGNAL_SET_BYTES = 128

try:
    import ctypes

    libc: "ctypes.PyDLL | None" = ctypes.PyDLL(None)
except (ImportError, OSError):  # Built without ctypes, or linked statically.
    libc = None


class MaskOfThread(_local):  # type: ignore[misc]
    """A sigset_t for each thread, which ctypes takes as an argument."""

    def __init__(self) -> None:
        self._as_parameter_ = ctypes.create_string_buffer(SIGNAL_SET_BYTES)


def hold_signals_during_forks(numbers: Iterable[int]) -> None:
    """The child's hooks that are registered by now run before the signals are released.

    A new Python process forgets the signals that it caught before its fork hooks ran. A pool that
    is terminated at once would then wait for ever. So signals are held until the child can die of
    them. A hook written in Python, or signal.pthread_sigmask, would run the code's signal handlers,
    and Python discards what is raised in a hook.
    """
    if libc is None:
        return
    held, usual = ctypes.create_string_buffer(SIGNAL_SET_BYTES), MaskOfThread()
    for number in numbers:
        libc.sigaddset(held, int(number))
    hold = partial(libc.pthread_sigmask, int(signal.SIG_BLOCK), held, usual)
    release = partial(libc.pthread_sigmask, int(signal.SIG_SETMASK), usual, None)
    os.register_at_fork(before=hold, after_in_parent=release, after_in_child=release)


def adopt_orphans() -> None:
    if libc is not None:
        libc.prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), None, None, None)
