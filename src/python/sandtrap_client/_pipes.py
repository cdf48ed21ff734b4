"""Feeding and draining several pipes from one thread."""

from __future__ import annotations

import fcntl
import os
import select
import time
from collections.abc import Callable
from contextlib import suppress

from ._errors import SandtrapError

Sink = Callable[[bytes], object]
_F_GETPIPE_SZ = 1032


class Pipes:
    """The near ends of pipes, and their far ends until another process has those."""

    def __init__(self) -> None:
        self.far_ends: list[int] = []
        self._unsent: dict[int, memoryview] = {}
        self._sinks: dict[int, Sink] = {}
        self._poller = select.poll()

    def __enter__(self) -> Pipes:
        return self

    def __exit__(self, *_: object) -> None:
        self.close_far_ends()
        for fd in [*self._unsent, *self._sinks]:
            self._close(fd)

    def feeding(self, content: bytes) -> int:
        """The descriptor from which another process can read `content`."""
        far, near = os.pipe()
        self._unsent[near] = memoryview(content)
        return self._add(near, far, select.POLLOUT)

    def draining(self, sink: Sink) -> int:
        """The descriptor through which another process can write to `sink`."""
        near, far = os.pipe()
        self._sinks[near] = sink
        return self._add(near, far, select.POLLIN)

    def close_far_ends(self) -> None:
        while self.far_ends:
            os.close(self.far_ends.pop())

    def pump(self, until_readable: int, deadline: float | None = None) -> bool:
        """Move bytes until that descriptor says that the writers are done; False at the deadline.

        The end of a pipe may never come, if another thread forked while its far end was open here.
        """
        self._poller.register(until_readable, select.POLLIN)
        while True:
            seconds = None if deadline is None else deadline - time.monotonic()
            if seconds is not None and seconds <= 0:
                return False
            # poll() overflows on a long timeout.
            events = self._poller.poll(None if seconds is None else min(seconds, 3600) * 1000)
            ready = [fd for fd, _ in events]
            if until_readable in ready:
                break
            for fd in ready:
                move = self._send if fd in self._unsent else self._receive
                move(fd)
        for fd in list(self._sinks):
            self._receive(fd)
        return True

    def _add(self, near: int, far: int, event: int) -> int:
        self.far_ends.append(far)
        os.set_blocking(near, False)
        self._poller.register(near, event)
        return far

    def _send(self, fd: int) -> None:
        try:
            with suppress(BlockingIOError):
                self._unsent[fd] = self._unsent[fd][os.write(fd, self._unsent[fd]) :]
        except BrokenPipeError:
            self._unsent[fd] = memoryview(b"")
        if not self._unsent[fd]:
            self._close(fd)

    def _receive(self, fd: int) -> None:
        """Take all that the pipe holds."""
        try:
            piece = os.read(fd, fcntl.fcntl(fd, _F_GETPIPE_SZ))
        except BlockingIOError:
            return
        if piece:
            self._sinks[fd](piece)
        else:
            self._close(fd)

    def _close(self, fd: int) -> None:
        self._unsent.pop(fd, None)
        self._sinks.pop(fd, None)
        self._poller.unregister(fd)
        os.close(fd)


class Whole:
    """A sink for something that is of no use in part."""

    def __init__(self, what: str, limit: int, hint: str | None = None) -> None:
        self.content = bytearray()
        self._limit = limit
        self._complaint = f"{what} is larger than {limit} bytes"
        self._hint = hint

    def __call__(self, piece: bytes) -> None:
        if len(self.content) + len(piece) > self._limit:
            raise SandtrapError(self._complaint, "too_large", self._hint)
        self.content += piece
