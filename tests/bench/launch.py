"""Starting a command with as little of the harness as possible in the measurement."""

import os
import shlex
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


class BenchmarkError(Exception):
    """Something could not be measured, as opposed to missing its target."""


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    directory: Path
    environment: Mapping[str, str]
    input_fds: Sequence[int] = ()  # files that the command reads from their start

    def time_ms(self) -> float:
        """The time from just before the spawn until the command is reaped."""
        os.chdir(self.directory)
        self._rewind_inputs()
        with open(os.devnull, "r+b") as null:
            actions = [(os.POSIX_SPAWN_DUP2, null.fileno(), fd) for fd in (0, 1, 2)]
            # Duplicating a descriptor onto itself clears its close-on-exec flag.
            actions += [(os.POSIX_SPAWN_DUP2, fd, fd) for fd in self.input_fds]
            start = time.perf_counter_ns()
            pid = os.posix_spawn(self.argv[0], self.argv, self.environment, file_actions=actions)
            _, status = os.waitpid(pid, 0)
            elapsed = time.perf_counter_ns() - start
        self._check(os.waitstatus_to_exitcode(status))
        return elapsed / 1e6

    def start(self) -> subprocess.Popen[str]:
        self._rewind_inputs()
        return subprocess.Popen(
            self.argv,
            cwd=self.directory,
            env=self.environment,
            pass_fds=self.input_fds,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
        )

    def finish(self, process: subprocess.Popen[str]) -> str:
        """Wait for a process from `start` to succeed, and return its stdout."""
        stdout, stderr = process.communicate()
        self._check(process.returncode, stderr or stdout[:1000])
        return stdout

    def output(self) -> str:
        return self.finish(self.start())

    def _rewind_inputs(self) -> None:
        for fd in self.input_fds:
            os.lseek(fd, 0, os.SEEK_SET)

    def _check(self, status: int, explanation: str = "") -> None:
        if status != 0:
            raise BenchmarkError(f"status {status} from {shlex.join(self.argv)}\n{explanation}")
