"""Flushing the files that the code has left open, as the end of a Python process would."""

import contextlib
import gc
import io
import os
import stat
from _weakref import ReferenceType
from collections.abc import Iterator

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Unlike io.IOBase, it is no abstract class, so asking about it runs no hook.
STREAM: "Any" = io.IOBase.__base__
LONGEST_GAP = 64


class OpenFiles:
    """Nothing lists a process's file objects, and a search of the heap is slow.

    So there is one only when the descriptors show that a file has been opened for writing.
    """

    def __init__(self) -> None:
        self.written: dict[int, int] = {}
        self.streams: list[ReferenceType[Any]] = []

    def flush(self) -> None:
        written = files_being_written()
        streams = [reference() for reference in self.streams]
        if written != self.written or not all(is_among(each, written) for each in streams):
            everything = gc.get_objects() if written else []
            streams = [each for each in everything if issubclass(type(each), STREAM)]
            streams = [each for each in streams if is_among(each, written)]
            self.written, self.streams = written, [ReferenceType(each) for each in streams]
        for stream in streams:
            with contextlib.suppress(Exception):
                stream.flush()  # type: ignore[union-attr]


def is_among(stream: "Any", descriptors: dict[int, int]) -> bool:
    with contextlib.suppress(Exception):
        return stream.fileno() in descriptors
    return False


def files_being_written() -> dict[int, int]:
    """The inode of each descriptor. Flushing a pipe or a socket could block, so none is here."""
    inodes = {}
    for descriptor in descriptors():
        try:
            status = os.fstat(descriptor)
            if descriptor > 2 and stat.S_ISREG(status.st_mode) and status.st_nlink:
                os.write(descriptor, b"")  # Fails if it is only for reading.
                inodes[descriptor] = status.st_ino
        except OSError:
            pass
    return inodes


def descriptors() -> Iterator[int]:
    try:
        yield from map(int, os.listdir("/proc/self/fd"))
    except OSError:
        # The kernel hands out the lowest that is free.
        descriptor = highest = 2
        while (descriptor := descriptor + 1) < highest + LONGEST_GAP:
            try:
                os.get_inheritable(descriptor)
            except OSError:
                continue
            yield (highest := descriptor)
