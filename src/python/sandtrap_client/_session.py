"""A session's life: creating or joining it, tracking the operations on it, and removing it."""

from __future__ import annotations

import os
import secrets
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from ._binary import ask, find_binary
from ._errors import SandboxClosedError, SessionError
from ._flags import Option, StrPath, flags_of
from ._operation import Operation
from ._pipes import Pipes
from ._results import Document

DEFAULT_PROFILE = "agent"
# A session that exists already cannot store these, so each command carries them.
_PER_COMMAND = ("timeout", "max_output", "env", "chdir", "allow_import", "tick_limit")


class Session:
    def __init__(self, name: str | None) -> None:
        self.binary = find_binary()
        self.name = f"client-{secrets.token_hex(8)}" if name is None else name
        self.command_flags: list[str] = []
        #: Whether `close` removes the session.
        self.disposable = name is None
        self._temporary = name is None
        self._owner = os.getpid()
        self._closed = False
        self._running: list[Operation] = []
        self._lock = threading.RLock()

    def open(self, snapshot: StrPath | bytes | None, policy: Mapping[str, Option]) -> None:
        try:
            self._create(snapshot, policy)
            self.disposable = True
        except SessionError as error:
            if error.code != "session_exists" or snapshot is not None or self._temporary:
                raise
            self._join(policy)

    def keep_if_named(self) -> None:
        self.disposable = self._temporary

    def ask(
        self,
        words: Sequence[str],
        operands: Sequence[StrPath] = (),
        pipes: Pipes | None = None,
        stdin: bytes = b"",
        cwd: str | None = None,
    ) -> Document:
        argv = [self.binary, *words, "--json", "--", *(os.fspath(each) for each in operands)]
        with self.operation() as operation:
            return ask(argv, operation, pipes, stdin=stdin, cwd=cwd)

    @property
    def flag(self) -> str:
        return f"--session={self.name}"

    @contextmanager
    def operation(self) -> Iterator[Operation]:
        operation = Operation.current()
        with self._lock:
            if self._closed:
                raise SandboxClosedError("the sandbox is closed")
            self._running.append(operation)
        try:
            yield operation
        finally:
            with self._lock:
                self._running.remove(operation)

    def cancel(self) -> None:
        with self._lock:
            running = list(self._running)
        for operation in running:
            operation.cancel()

    def close(self) -> None:
        # A forked child has a copy of this object, and the session is still its parent's.
        if os.getpid() != self._owner:
            return
        with self._lock:
            was_closed, self._closed = self._closed, True
        self.cancel()
        if self.disposable and not was_closed:
            with suppress(SessionError):
                ask([self.binary, "session", "rm", "--json", "--", self.name], Operation())

    def _create(self, snapshot: StrPath | bytes | None, policy: Mapping[str, Option]) -> None:
        defaults: dict[str, Option] = {"profile": DEFAULT_PROFILE}
        if "workspace" not in policy:
            defaults["workspace_mode"] = "empty"
        flags = flags_of({**defaults, **policy, "owner": self._owner if self._temporary else None})
        if snapshot is None:
            self.ask(["session", "create", *flags], [self.name])
        elif isinstance(snapshot, bytes):
            self.ask(["session", "import", *flags], [self.name, "-"], stdin=snapshot)
        else:
            self.ask(["session", "import", *flags], [self.name, os.path.abspath(snapshot)])

    def _join(self, policy: Mapping[str, Option]) -> None:
        # sandtrap refuses options that differ from the session's.
        self.ask(["run", self.flag, "--dry-run", *flags_of(policy)], ["true"])
        self.command_flags = flags_of({name: policy.get(name) for name in _PER_COMMAND})
