"""What a warm interpreter takes on for one call, and gives back: streams, directory, variables."""

import contextlib
import io
import os
import sys

from .open_files import OpenFiles
from .request import Request


class Surroundings:
    def __init__(self) -> None:
        self.null = os.open(os.devnull, os.O_RDWR)
        self.pipe, other_end = os.pipe()
        os.close(other_end)
        self.files = OpenFiles()
        self.encoding = sys.stdin.encoding
        self.errors = sys.stdin.errors
        # The same objects serve every call, because a logger keeps hold of them.
        self.outputs = [self.open_output(1), self.open_output(2)]
        self.replaced: dict[str, str | None] = {}
        self.leave()

    def open_output(self, number: int) -> io.TextIOWrapper:
        # A stream asks only once whether it can seek, and most calls' cannot.
        os.dup2(self.pipe, number)
        errors = self.errors if number == 1 else "backslashreplace"
        return open(number, "w", encoding=self.encoding, errors=errors, closefd=False)

    def enter(self, request: Request, streams: list[int]) -> None:
        for number, output in enumerate(self.outputs, 1):
            if not is_open(output):
                self.outputs[number - 1] = self.open_output(number)
        for number, descriptor in enumerate(streams):
            os.dup2(descriptor, number)
            os.close(descriptor)
        for number, output in enumerate(self.outputs, 1):
            output.reconfigure(line_buffering=number == 2 or os.isatty(number))
        stdin = open(0, encoding=self.encoding, errors=self.errors, newline="\n", closefd=False)  # noqa: SIM115
        for name, stream in zip(("stdin", "stdout", "stderr"), (stdin, *self.outputs)):
            setattr(sys, name, stream)
            setattr(sys, f"__{name}__", stream)
        variables = request.pairs("environment")
        self.replaced = {name: os.environ.get(name) for name in variables}
        os.environ.update(variables)
        os.umask(int(request.all("umask")[0]))

    def leave(self) -> None:
        self.files.flush()
        self.flush()
        for number in range(3):
            os.dup2(self.null, number)
        # What a reader that has gone did not take must not reach the next call's.
        self.flush()
        for name, value in self.replaced.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value
        # A directory that is in use keeps the session from seeing the host's changes to it.
        os.chdir("/")

    def flush(self) -> None:
        for stream in (sys.stdout, sys.stderr, *self.outputs):
            with contextlib.suppress(Exception):
                stream.flush()


def is_open(stream: io.TextIOWrapper) -> bool:
    try:
        return not stream.closed
    except ValueError:  # Its buffer was detached.
        return False
