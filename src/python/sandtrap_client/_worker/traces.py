"""Whatever a call can leave behind in its sandbox, and the removal of it."""

from __future__ import annotations

import errno
import os
import re
import resource
import shutil
import signal
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

# These hold nothing once all other processes have ended. A cgroup is shown read-only.
_WITHOUT_FILES = ("proc", "devpts")
_ALL_KINDS_OF_CHILDREN = 0x40000000  # __WALL
_RESOURCES = range(16)


def end_other_processes() -> None:
    """The kernel signals all but init and the caller at once, so no fork can slip through."""
    with suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            os.waitpid(-1, _ALL_KINDS_OF_CHILDREN)


class Baseline:
    """The sandbox as it was before the first call."""

    def __init__(self) -> None:
        self._entries = {path: _Entry.read(path) for path in _writable_paths()}
        self._kernel_state = _kernel_state()

    def restore(self) -> bool:
        """False if the sandbox cannot be made as it was, and so must not serve another call."""
        try:
            restored = all(before.restore(path) for path, before in self._entries.items())
            return restored and _kernel_state() == self._kernel_state
        except (OSError, RecursionError):
            return False


class _Entry(NamedTuple):
    names: frozenset[str]
    identity: tuple[int, ...]
    times: tuple[int, int]
    attributes: list[str]

    @staticmethod
    def read(path: str) -> _Entry:
        status = os.lstat(path)
        if not stat.S_ISDIR(status.st_mode):
            # Nothing restores it, so any change makes it another.
            return _Entry(frozenset(), (status.st_ino, status.st_ctime_ns), (0, 0), [])
        return _Entry(
            frozenset(os.listdir(path)),
            (status.st_dev, status.st_ino, status.st_mode),
            (status.st_atime_ns, status.st_mtime_ns),
            _attributes(path),
        )

    def restore(self, path: str) -> bool:
        now = _Entry.read(path)
        if now == self:
            return True
        if (now.identity, now.attributes) != (self.identity, self.attributes):
            return False
        for name in now.names - self.names:
            _remove(os.path.join(path, name))
        os.utime(path, ns=self.times)
        return now.names >= self.names


def _remove(path: str) -> None:
    try:
        os.unlink(path)
    except IsADirectoryError:
        shutil.rmtree(path)


def _attributes(path: str) -> list[str]:
    try:
        return os.listxattr(path)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return []


def _writable_paths() -> Iterator[str]:
    """The scratch directories, and the links and ways to mount points that sandtrap put there."""
    mounts = dict(_mounts())
    for point, kind in mounts.items():
        if kind in _WITHOUT_FILES or os.statvfs(point).f_flag & os.ST_RDONLY:
            continue
        if kind != "tmpfs":
            raise RuntimeError(f"{point} is a writable {kind}, which cannot be cleaned")
        for directory, subdirectories, files in os.walk(point):
            yield directory
            subdirectories[:] = [n for n in subdirectories if f"{directory}/{n}" not in mounts]
            for name in files:
                if f"{directory}/{name}" not in mounts:
                    yield f"{directory}/{name}"


def _mounts() -> Iterator[tuple[str, str]]:
    with open("/proc/self/mountinfo", "rb") as lines:
        for line in lines:
            fields = line.split()
            point = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), fields[4])
            if os.path.lexists(point):
                yield os.fsdecode(point), fields[fields.index(b"-") + 1].decode()


def _kernel_state() -> list[object]:
    """What outlives a process, and what one process of a user can do to another."""
    return [
        [_read(f"/proc/sysvipc/{kind}") for kind in ("shm", "sem", "msg")],
        # Connections to the sandbox's own loopback linger, and keep their ports.
        _has_lingering_connections(),
        [resource.getrlimit(number) for number in _RESOURCES],
        os.getpriority(os.PRIO_PROCESS, 0),
        os.sched_getscheduler(0),
        os.sched_getaffinity(0),
    ]


def _has_lingering_connections() -> bool:
    return b" tw 0 " not in _read("/proc/net/sockstat")


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except FileNotFoundError:
        return b""
