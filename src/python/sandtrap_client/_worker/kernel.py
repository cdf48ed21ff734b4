"""System calls for which not every build of Python has a function."""

import ctypes
import os

_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36
_SYS_PIDFD_OPEN = 434  # on every architecture

_libc = ctypes.CDLL(None, use_errno=True)


def open_pidfd(pid: int) -> int:
    """A descriptor that becomes readable when the process ends."""
    return _checked(_libc.syscall(*map(ctypes.c_long, (_SYS_PIDFD_OPEN, pid, 0))))


def set_dumpable(dumpable: bool) -> None:
    """Others of the same user can trace only a dumpable process, or open its descriptors."""
    _checked(_libc.prctl(_PR_SET_DUMPABLE, ctypes.c_ulong(dumpable)))


def adopt_orphans() -> None:
    _checked(_libc.prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1)))


def _checked(outcome: int) -> int:
    if outcome < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return outcome
